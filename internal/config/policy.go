package config

import (
	"cmp"
	"slices"

	"osbproxy/internal/params"
)

const equalAliasKeys = "aliases.name_key and aliases.id_key come out equal; make them different"

// Policy is how the requests of a broker or plan are treated.
type Policy struct {
	// Observe is mode: observe.
	Observe bool
	// SkipEmpty is empty_update: skip.
	SkipEmpty bool
	Rules     params.Rules
	Aliases   Aliases
}

// Aliases is how bindings share credentials.
type Aliases struct {
	Enabled, RejectMissing, BySpace, Auto bool
	NameKey, IDKey                        string
}

func defaultPolicy() Policy {
	return Policy{
		Rules:   params.Rules{Send: params.SendChanged, Convert: true, Validation: params.Strict, Undeclared: params.Warn},
		Aliases: Aliases{Enabled: true, NameKey: "alias", IDKey: "keyID"},
	}
}

// PolicyView is a policy in the words of the file. That of a Policy has every
// key; that of a PlanRule only those that the rule sets.
type PolicyView struct {
	Mode           string      `json:"mode,omitzero"`
	Send           string      `json:"send,omitzero"`
	AlwaysSend     []string    `json:"always_send,omitzero"`
	EmptyUpdate    string      `json:"empty_update,omitzero"`
	Convert        *bool       `json:"convert,omitzero"`
	Validation     string      `json:"validation,omitzero"`
	UndeclaredKeys string      `json:"undeclared_keys,omitzero"`
	Aliases        AliasesView `json:"aliases,omitzero"`
}

// AliasesView is the aliases part of a PolicyView.
type AliasesView struct {
	Enabled *bool  `json:"enabled,omitzero"`
	Missing string `json:"missing,omitzero"`
	Scope   string `json:"scope,omitzero"`
	Auto    *bool  `json:"auto,omitzero"`
	NameKey string `json:"name_key,omitzero"`
	IDKey   string `json:"id_key,omitzero"`
}

// vocabulary pairs the words that a key takes with what they mean.
type vocabulary[T comparable] struct {
	words    []string
	meanings []T
}

func (v vocabulary[T]) word(meaning T) string {
	if i := slices.Index(v.meanings, meaning); i >= 0 {
		return v.words[i]
	}
	return ""
}

func (v vocabulary[T]) set(to *T, word string) {
	if i := slices.Index(v.words, word); i >= 0 {
		*to = v.meanings[i]
	}
}

var (
	modes        = vocabulary[bool]{[]string{"enforce", "observe"}, []bool{false, true}}
	emptyUpdates = vocabulary[bool]{[]string{"forward", "skip"}, []bool{false, true}}
	missings     = vocabulary[bool]{[]string{"create", "reject"}, []bool{false, true}}
	scopes       = vocabulary[bool]{[]string{"instance", "space"}, []bool{false, true}}
	sends        = vocabulary[params.Send]{[]string{"changed", "all", "merged"}, []params.Send{params.SendChanged, params.SendAll, params.SendMerged}}
	strictness   = vocabulary[params.Mode]{[]string{"strict", "warn", "ignore"}, []params.Mode{params.Strict, params.Warn, params.Ignore}}
)

// override reads the keys that a policy section sets.
func (s *section) override() PolicyView {
	aliases := s.child("aliases")
	v := PolicyView{
		Mode:           s.choice("mode", modes.words...),
		Send:           s.choice("send", sends.words...),
		EmptyUpdate:    s.choice("empty_update", emptyUpdates.words...),
		Convert:        s.flag("convert"),
		Validation:     s.choice("validation", strictness.words...),
		UndeclaredKeys: s.choice("undeclared_keys", strictness.words...),
		Aliases: AliasesView{
			Enabled: aliases.flag("enabled"),
			Missing: aliases.choice("missing", missings.words...),
			Scope:   aliases.choice("scope", scopes.words...),
			Auto:    aliases.flag("auto"),
			NameKey: aliases.text("name_key"),
			IDKey:   aliases.text("id_key"),
		},
	}
	if s.has("always_send") {
		v.AlwaysSend = texts(s.words("always_send"))
	}
	return v
}

// apply changes in p the keys that v sets.
func (v PolicyView) apply(p *Policy) {
	modes.set(&p.Observe, v.Mode)
	sends.set(&p.Rules.Send, v.Send)
	if v.AlwaysSend != nil {
		p.Rules.AlwaysSend = v.AlwaysSend
	}
	emptyUpdates.set(&p.SkipEmpty, v.EmptyUpdate)
	assign(&p.Rules.Convert, v.Convert)
	strictness.set(&p.Rules.Validation, v.Validation)
	strictness.set(&p.Rules.Undeclared, v.UndeclaredKeys)

	assign(&p.Aliases.Enabled, v.Aliases.Enabled)
	missings.set(&p.Aliases.RejectMissing, v.Aliases.Missing)
	scopes.set(&p.Aliases.BySpace, v.Aliases.Scope)
	assign(&p.Aliases.Auto, v.Aliases.Auto)
	p.Aliases.NameKey = cmp.Or(v.Aliases.NameKey, p.Aliases.NameKey)
	p.Aliases.IDKey = cmp.Or(v.Aliases.IDKey, p.Aliases.IDKey)
}

// View gives the policy in the words of the file.
func (p Policy) View() PolicyView {
	return PolicyView{
		Mode:           modes.word(p.Observe),
		Send:           sends.word(p.Rules.Send),
		AlwaysSend:     append([]string{}, p.Rules.AlwaysSend...),
		EmptyUpdate:    emptyUpdates.word(p.SkipEmpty),
		Convert:        &p.Rules.Convert,
		Validation:     strictness.word(p.Rules.Validation),
		UndeclaredKeys: strictness.word(p.Rules.Undeclared),
		Aliases: AliasesView{
			Enabled: &p.Aliases.Enabled,
			Missing: missings.word(p.Aliases.RejectMissing),
			Scope:   scopes.word(p.Aliases.BySpace),
			Auto:    &p.Aliases.Auto,
			NameKey: p.Aliases.NameKey,
			IDKey:   p.Aliases.IDKey,
		},
	}
}
