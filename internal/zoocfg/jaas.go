package zoocfg

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// loginModule is one entry in a section of a JAAS file.
type loginModule struct {
	class   string
	options map[string]string
}

// jaasToken matches what lies between tokens, and then one token: a quoted string, a word, or any other character.
var jaasToken = regexp.MustCompile(`^(?:\s+|//.*|(?s:/\*.*?\*/))*("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[^\s{};="'/]+|.|$)`)

// jaasParser reads tokens until one is not as expected. Its errors never quote the file, which holds passwords.
type jaasParser struct {
	text string
	at   int
	err  error
}

// parseJAAS reads sections of the form Name { class flag key=value ...; ... };
func parseJAAS(text string) (map[string][]loginModule, error) {
	p, sections := &jaasParser{text: text}, map[string][]loginModule{}
	for p.err == nil && !p.accept("") {
		name := p.word("a section's name")
		for p.expect("{"); p.err == nil && !p.accept("}"); {
			sections[name] = append(sections[name], p.module())
		}
		p.expect(";")
	}
	return sections, p.err
}

func (p *jaasParser) module() loginModule {
	m := loginModule{class: p.word("a login module or }"), options: map[string]string{}}
	if !p.accept("required") && !p.accept("requisite") && !p.accept("sufficient") && !p.accept("optional") {
		p.fail("required, requisite, sufficient or optional")
	}
	for p.err == nil && !p.accept(";") {
		key := p.word("an option, or ; after the last")
		p.expect("=")
		m.options[key] = p.word("a value in double quotes")
	}
	return m
}

func (p *jaasParser) peek() (token string, end int) {
	match := jaasToken.FindStringSubmatch(p.text[p.at:])
	return match[1], p.at + len(match[0])
}

func (p *jaasParser) accept(want string) bool {
	token, end := p.peek()
	if !strings.EqualFold(token, want) {
		return false
	}
	p.at = end
	return true
}

func (p *jaasParser) expect(want string) {
	if !p.accept(want) {
		p.fail(want)
	}
}

var jaasEscape = regexp.MustCompile(`\\([0-3][0-7]{2}|[0-7]{1,2}|.)`)

func (p *jaasParser) word(what string) string {
	token, end := p.peek()
	if token == "" || len(token) == 1 && strings.ContainsAny(token, `{};="'/`) {
		p.fail(what)
		return ""
	}
	if p.at = end; token[0] != '"' && token[0] != '\'' {
		return token
	}
	return jaasEscape.ReplaceAllStringFunc(token[1:len(token)-1], func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string(rune(code))
		}
		if control, err := strconv.Unquote(`"` + escape + `"`); err == nil {
			return control
		}
		return escape[1:]
	})
}

func (p *jaasParser) fail(expected string) {
	if _, end := p.peek(); p.err == nil {
		p.err = fmt.Errorf("line %d: expected %s", 1+strings.Count(p.text[:end], "\n"), expected)
	}
}
