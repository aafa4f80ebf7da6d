package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
)

// mutatedPackages are the parts of zabd that the simulator runs.
var mutatedPackages = []string{"zab", "store", "store/disk", "watch", "internal/zabd/server"}

// mutant is a mechanical change to one place in a file.
type mutant struct {
	file, operator string
	line           int
	was, is        string
	// wraps put the change into the file, behind a switch.
	wraps []wrap
}

func (m mutant) String() string { return fmt.Sprintf("%s:%d", m.file, m.line) }

// allMutants lists every mutant of the packages, in a fixed order.
func allMutants(root string) (all []mutant, err error) {
	for _, dir := range mutatedPackages {
		files, err := filepath.Glob(filepath.Join(root, dir, "*.go"))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			// The simulator has its own file system in place of the one in os*.go.
			if strings.HasSuffix(file, "_test.go") || strings.HasPrefix(filepath.Base(file), "os") {
				continue
			}
			source, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			found, err := mutantsOf(filepath.Join(dir, filepath.Base(file)), source)
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
	}
	return all, nil
}

var movedBoundary = map[token.Token]token.Token{token.LSS: token.LEQ, token.LEQ: token.LSS, token.GTR: token.GEQ, token.GEQ: token.GTR}

func mutantsOf(name string, source []byte) (found []mutant, err error) {
	files := token.NewFileSet()
	parsed, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	offset := func(p token.Pos) int { return files.Position(p).Offset }
	text := func(n ast.Node) string { return string(source[offset(n.Pos()):offset(n.End())]) }
	around := func(n ast.Node, before, after string) wrap {
		return wrap{offset(n.Pos()), offset(n.End()), before, after}
	}
	add := func(operator string, first ast.Node, was, is string, wraps ...wrap) {
		found = append(found, mutant{name, operator, files.Position(first.Pos()).Line, was, is, wraps})
	}
	condition := func(operator string, n ast.Node, is string) {
		add(operator, n, text(n), is, around(n, "("+isOn+" && ("+is+") || !"+isOn+" && (", "))"))
	}
	statements := func(list []ast.Stmt) {
		for i, s := range list {
			if !removable(s) {
				continue
			}
			skipped := around(s, "if !"+isOn+" { ", " }")
			if add("removed", s, text(s), "", skipped); i > 0 && removable(list[i-1]) {
				first := list[i-1]
				add("swapped", first, text(first)+"; "+text(s), text(s)+"; "+text(first), around(first, "if "+isOn+" { "+text(s)+" }; ", ""), skipped)
			}
		}
	}
	ast.Inspect(parsed, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.ExprStmt:
			return !isAssertion(n)
		case *ast.IfStmt:
			condition("negated", n.Cond, "!("+text(n.Cond)+")")
		case *ast.BinaryExpr:
			if moved, compares := movedBoundary[n.Op]; compares {
				condition("boundary", n, fmt.Sprint(text(n.X), " ", moved, " ", text(n.Y)))
			} else if n.Op == token.LAND || n.Op == token.LOR {
				condition("dropped", n, text(n.X))
				condition("dropped", n, text(n.Y))
			}
		case *ast.BlockStmt:
			statements(n.List)
		case *ast.CaseClause:
			statements(n.Body)
		}
		return true
	})
	return found, nil
}

// removable is true of a statement that declares nothing and does not jump.
func removable(s ast.Stmt) bool {
	switch s := s.(type) {
	case *ast.ExprStmt:
		return !isAssertion(s)
	case *ast.IncDecStmt:
		return true
	case *ast.AssignStmt:
		return s.Tok != token.DEFINE
	}
	return false
}

// isAssertion is true of a statement that does nothing in a correct server.
func isAssertion(s *ast.ExprStmt) bool {
	call, ok := s.X.(*ast.CallExpr)
	return ok && (types.ExprString(call.Fun) == "panic" || types.ExprString(call.Fun) == "must.Hold")
}
