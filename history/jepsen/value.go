package jepsen

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// The functions here take a value as scanner.form has written it, with one space between items.

// cut splits the first form off a series of them.
func cut(forms []byte) (first, rest []byte) {
	for i, depth, quoted := 0, 0, false; i < len(forms); i++ {
		switch c := forms[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case classes[c] == opener:
			depth++
		case classes[c] == closer:
			depth--
		case c == ' ' && depth == 0:
			return forms[:i], forms[i+1:]
		}
	}
	return forms, nil
}

// pair splits a vector of two forms.
func pair(text []byte) (first, second []byte, ok bool) {
	if len(text) < 5 || text[0] != '[' && text[0] != '(' {
		return nil, nil, false
	}
	first, rest := cut(text[1 : len(text)-1])
	if second, rest = cut(rest); second == nil || rest != nil {
		return nil, nil, false
	}
	return first, second, true
}

func isNumber(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return len(text) > 0
}

func isSymbol(text []byte) bool {
	word := string(text)
	return symbolPattern.Match(text) && word != "nil" && word != "true" && word != "false"
}

var (
	symbolPattern  = regexp.MustCompile(`^([^-+\d:\\"#(\[{]|[-+](\D|$))`)
	integerPattern = regexp.MustCompile(`^[-+]?(0[xX][[:xdigit:]]+|\d+)(N|/\d+)?$`)
	decimalPattern = regexp.MustCompile(`^[-+]?\d+(\.\d*)?([eE][-+]?\d{1,4})?M?$`)
	escapePattern  = regexp.MustCompile(`(\\u[[:xdigit:]]{4})+|\\.`)
)

// canonical checks a value, and spells it so that those which Clojure calls equal have equal text.
func canonical(text []byte) ([]byte, error) {
	switch {
	case len(text) == 0 || string(text) == "nil":
		return []byte("nil"), nil
	case isNumber(text) && (text[0] != '0' || len(text) == 1):
		return text, nil
	case isSymbol(text): // more likely a slip of the hand than a value
		return nil, notAValue(text)
	}
	return spell(text)
}

func notAValue(text []byte) error {
	return fmt.Errorf("%.40q is not a number, a string, a keyword or nil", text)
}

func spell(text []byte) ([]byte, error) {
	switch text[0] {
	case '"':
		if !bytes.ContainsAny(text, "\\\n\r\t") {
			return text, nil
		}
		return []byte(quote(escapePattern.ReplaceAllStringFunc(string(text[1:len(text)-1]), unescape))), nil
	case '[', '(':
		items, err := spellItems(text)
		return enclose("[", items, "]"), err
	case '{':
		return spellMap(text, "")
	case '#':
		return spellTagged(text)
	case '\\':
		if len(text) == len(`\u0000`) && text[1] == 'u' && unescape(string(text)) > " " {
			return []byte(`\` + unescape(string(text))), nil
		}
		return text, nil
	case ':':
		return text, nil
	}
	if symbolPattern.Match(text) {
		return text, nil
	}
	return spellNumber(text)
}

// spellNumber keeps apart the kinds that are never equal: whole numbers and ratios, doubles, and decimals with M.
func spellNumber(text []byte) ([]byte, error) {
	digits := strings.TrimRight(string(text), "NM")
	switch exact, ok := new(big.Rat), false; {
	case integerPattern.Match(text):
		if !strings.Contains(digits, "/") {
			digits += "/1" // which makes a leading 0 mean octal, as in Clojure
		}
		if _, ok = exact.SetString(digits); ok {
			return []byte(exact.RatString()), nil
		}
	case !decimalPattern.Match(text):
	case text[len(text)-1] == 'M':
		exact.SetString(digits)
		places, _ := exact.FloatPrec()
		return []byte(exact.FloatString(places) + "M"), nil
	default:
		if double, err := strconv.ParseFloat(digits, 64); err == nil {
			spelt := strconv.AppendFloat(nil, double+0, 'g', -1, 64) // adding zero turns -0 into 0
			if !bytes.ContainsAny(spelt, ".e") {
				spelt = append(spelt, ".0"...)
			}
			return spelt, nil
		}
	}
	return nil, notAValue(text)
}

func spellItems(text []byte) (items [][]byte, err error) {
	for rest := text[1 : len(text)-1]; len(rest) > 0 && err == nil; {
		var item []byte
		item, rest = cut(rest)
		item, err = spell(item)
		items = append(items, item)
	}
	return items, err
}

// spellMap sorts a map's entries. Its keywords get the namespace, if it was written #:namespace{...}.
func spellMap(text []byte, namespace string) ([]byte, error) {
	items, err := spellItems(text)
	if err != nil {
		return nil, err
	}
	if len(items)%2 != 0 {
		return nil, fmt.Errorf("the map %.40s has a key with no value", text)
	}
	var entries [][]byte
	for entry := range slices.Chunk(items, 2) {
		if key := entry[0]; namespace != "" && key[0] == ':' && !bytes.Contains(key, []byte("/")) {
			entry[0] = fmt.Appendf(nil, ":%s/%s", namespace, key[1:])
		}
		entries = append(entries, enclose("", entry, ""))
	}
	slices.SortFunc(entries, bytes.Compare)
	return enclose("{", entries, "}"), nil
}

func spellTagged(text []byte) ([]byte, error) {
	split := bytes.IndexAny(text, `"([{`)
	if split < 0 {
		return text, nil
	}
	tag, body := string(text[:split]), text[split:]
	switch {
	case tag == "#" && body[0] == '{':
		items, err := spellItems(body)
		slices.SortFunc(items, bytes.Compare)
		return enclose("#{", items, "}"), err
	case strings.HasPrefix(tag, "#:") && body[0] == '{':
		return spellMap(body, tag[2:])
	case tag == "#uuid":
		return bytes.ToLower(text), nil
	case tag == "#inst":
		if at, err := time.Parse(`"`+time.RFC3339Nano+`"`, string(body)); err == nil {
			return []byte(tag + quote(at.UTC().Format(time.RFC3339Nano))), nil
		}
	}
	body, err := spell(body)
	return append([]byte(tag), body...), err
}

func enclose(opening string, items [][]byte, closing string) []byte {
	return slices.Concat([]byte(opening), bytes.Join(items, []byte{' '}), []byte(closing))
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

func quote(text string) string { return `"` + escapes.Replace(text) + `"` }

// unescape decodes what escapePattern matched. Java spells a rare character as two \u in a row.
func unescape(escape string) string {
	if plain, err := strconv.Unquote(`"` + escape + `"`); err == nil || escape[1] != 'u' {
		return cmp.Or(plain, escape)
	}
	var units []uint16
	for _, digits := range strings.Split(escape, `\u`)[1:] {
		unit, _ := strconv.ParseUint(digits, 16, 16)
		units = append(units, uint16(unit))
	}
	return string(utf16.Decode(units))
}

// parseValue reads one value from a string.
func parseValue(text string) ([]byte, error) {
	s := scanner{r: bufio.NewReader(strings.NewReader(text + "\n"))}
	if err := s.form(0); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%q is not a whole value", text)
	} else if err != nil {
		return nil, err
	}
	if _, err := s.peek(); err == nil {
		return nil, fmt.Errorf("%q is more than one value", text)
	}
	return canonical(s.text)
}
