// Package rulebook lists the rules of every check that this program has.
package rulebook

import (
	"slices"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/appcheck"
	"github.com/zabotage/zabotage/workloads"
)

// All has each rule once, those of registered workloads included.
func All() []checker.Rule {
	rules := append(checker.Rules(), appcheck.Rules()...)
	for _, kind := range workloads.Kinds() {
		for _, check := range kind.Checks {
			for _, rule := range check.Rules {
				if !slices.ContainsFunc(rules, func(r checker.Rule) bool { return r.Name == rule.Name }) {
					rules = append(rules, rule)
				}
			}
		}
	}
	return rules
}
