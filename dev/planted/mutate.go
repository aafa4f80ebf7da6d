package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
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
	edit           edit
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
			if strings.HasSuffix(file, "_test.go") {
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
	add := func(operator string, first, last ast.Node, replacement string) {
		from, to := offset(first.Pos()), offset(last.End())
		found = append(found, mutant{name, operator, files.Position(first.Pos()).Line, edit{File: name, Find: string(source[from:to]), Replace: replacement, offset: from}})
	}
	statements := func(list []ast.Stmt) {
		for i, s := range list {
			if !removable(s) {
				continue
			}
			if add("removed", s, s, ""); i > 0 && removable(list[i-1]) {
				add("swapped", list[i-1], s, text(s)+"; "+text(list[i-1]))
			}
		}
	}
	ast.Inspect(parsed, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.IfStmt:
			add("negated", n.Cond, n.Cond, "!("+text(n.Cond)+")")
		case *ast.BinaryExpr:
			if moved, compares := movedBoundary[n.Op]; compares {
				add("boundary", n, n, fmt.Sprint(text(n.X), " ", moved, " ", text(n.Y)))
			} else if n.Op == token.LAND || n.Op == token.LOR {
				add("dropped", n, n, text(n.X))
				add("dropped", n, n, text(n.Y))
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
	case *ast.ExprStmt, *ast.IncDecStmt:
		return true
	case *ast.AssignStmt:
		return s.Tok != token.DEFINE
	}
	return false
}
