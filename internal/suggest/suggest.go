// Package suggest helps with a word that was mistyped.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longest bounds the work spent on something that is plainly not a word.
const longest = 100

// Closest returns the choice that the word was probably meant to be, or "".
func Closest(word string, choices []string) string {
	if word == "" || len(word) > longest {
		return ""
	}
	best, bestDistance := "", min(len(word)/2, 2+len(word)/8)+1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice)); d < bestDistance {
			best, bestDistance = choice, d
		}
	}
	return best
}

// Hint is the end of a message about an unknown word: what was probably meant, and all the choices.
func Hint(word string, choices []string) string {
	list := "use one of " + strings.Join(choices, ", ")
	if closest := Closest(word, choices); closest != "" {
		return fmt.Sprintf(" (did you mean %q?): %s", closest, list)
	}
	return ": " + list
}
