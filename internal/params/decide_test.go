package params

import (
	"slices"
	"strings"
	"testing"
)

const (
	sizes  = `{properties: {size: {type: integer, maximum: 100}, ssl: {type: string}}}`
	sized  = `{properties: {region: {type: string}, zones: {type: integer}, size: {type: integer}, data: {properties: {edition: {}, memory: {}}}}}`
	nested = `{properties: {size: {}, data: {additionalProperties: false, properties: {memory: {type: integer}, op: {}}}}}`
)

type decideCase struct {
	name, schema, create, held, request, drift, defaults string
	// uncertain and unconfirmed list held keys.
	uncertain, unconfirmed, always string
	with                           func(*Update)

	decisions, forward, apply, baseline, withheld, warning, refusal string
}

func (c decideCase) run(t *testing.T) {
	u := Update{
		Requested: object(t, c.request), Held: holding(object(t, c.held)), Withheld: object(t, c.drift), Defaults: object(t, c.defaults),
		Schema: schema(t, c.schema), Create: schema(t, c.create), Rules: standard(), PlanName: "small",
	}
	for key, held := range u.Held {
		held.Uncertain = slices.Contains(strings.Fields(c.uncertain), key)
		held.Unconfirmed = slices.Contains(strings.Fields(c.unconfirmed), key)
		u.Held[key] = held
	}
	u.Rules.AlwaysSend = strings.Fields(c.always)
	if c.with != nil {
		c.with(&u)
	}
	d := Decide(u)
	decisions := map[string]any{}
	for key, decision := range d.Decisions {
		decisions[key] = string(decision)
		if decision.Reason() == "" {
			t.Errorf("%s has no reason", decision)
		}
	}
	if c.apply == "" {
		c.apply = c.forward
	}
	expect(t, "decisions", decisions, c.decisions)
	expect(t, "forward", d.Forward, c.forward)
	expect(t, "apply", d.Apply, c.apply)
	expect(t, "baseline", d.Baseline, c.baseline)
	expect(t, "withheld", d.Withheld, c.withheld)
	expect(t, "the request afterwards", u.Requested, c.request)
	expect(t, "the old drift afterwards", u.Withheld, c.drift)
	mentions(t, "warnings", strings.Join(d.Warnings, "\n"), c.warning)
	mentions(t, "refusal", d.Refusal, c.refusal)
	if (d.Refusal == "") != (d.Faults == nil) {
		t.Errorf("faults %q go with refusal %q", d.Faults, d.Refusal)
	}
}

func runAll(t *testing.T, cases []decideCase) {
	for _, c := range cases {
		t.Run(c.name, c.run)
	}
}

func adopted(u *Update) { u.Adopted = true }
func merged(u *Update)  { u.Rules.Send = SendMerged }

func TestEachKeyGetsTheFirstDecisionThatMatches(t *testing.T) {
	runAll(t, []decideCase{
		{name: "only the changed key goes", schema: sizes, held: `{location: a, ssl: off}`, request: `{location: a, ssl: on}`,
			decisions: `{location: unchanged, ssl: changed}`, forward: `{ssl: on}`},
		{name: "without a schema every key is updatable", held: `{region: eu, size: 1}`, request: `{region: us, size: 1}`,
			decisions: `{region: changed, size: unchanged}`, forward: `{region: us}`},
		{name: "a schema that names nothing filters nothing", schema: `{type: object}`, request: `{a: 1}`, decisions: `{a: changed}`, forward: `{a: 1}`},
		{name: "a closed empty schema updates nothing", schema: `{additionalProperties: false}`, request: `{a: 1}`,
			decisions: `{a: withheld}`, withheld: `{a: 1}`, refusal: "can update no parameters"},
		{name: "equal as JSON values", held: `{a: 1, b: {x: 1, y: 2}, c: [1, 2], d: 9007199254740992, e: null}`,
			request:   `{a: 1.0, b: {y: 2, x: 1}, c: [2, 1], d: 9007199254740993, e: null, f: null}`,
			decisions: `{a: unchanged, b: unchanged, c: changed, d: changed, e: unchanged, f: changed}`, forward: `{c: [2, 1], d: 9007199254740993, f: null}`},
		{name: "going back after a failure is forwarded", held: `{n: 1}`, uncertain: "n", request: `{n: 1}`, decisions: `{n: uncertain}`, forward: `{n: 1}`},
		{name: "repeating a failed change is forwarded", held: `{n: 1}`, uncertain: "n", request: `{n: 2}`, decisions: `{n: changed}`, forward: `{n: 2}`},
		{name: "an uncertain fixed key stays out", schema: sizes, held: `{region: eu}`, uncertain: "region", request: `{region: eu}`, decisions: `{region: unchanged}`},
		{name: "keys left out stay as they are", held: `{a: 2, b: 2}`, request: `{a: 1}`, decisions: `{a: changed}`, forward: `{a: 1}`},
		{name: "an action goes every time", schema: sizes, always: "upgrade", held: `{upgrade: true}`, request: `{upgrade: true}`,
			decisions: `{upgrade: always}`, forward: `{upgrade: true}`},
		{name: "a path counts only where the request holds it", always: "a.op b.op", held: `{a: {op: x}, b: {n: 1}}`, request: `{a: {op: x}, b: {n: 1}}`,
			decisions: `{a: always, b: unchanged}`, forward: `{a: {op: x}}`},
		{name: "send all", schema: sizes, with: func(u *Update) { u.Rules.Send = SendAll }, held: `{region: eu, size: 1, ssl: a}`, request: `{region: eu, size: 1}`,
			decisions: `{region: unchanged, size: always}`, forward: `{size: 1}`},
		{name: "send merged fills in confirmed values and no action", with: merged, always: "reboot data.op", unconfirmed: "password",
			held: `{size: 1, reboot: true, password: xxx, data: {op: stop, n: 1}}`, request: `{}`,
			decisions: `{size: always, data: always}`, forward: `{size: 1, data: {n: 1}}`, apply: `{size: 1, data: {op: stop, n: 1}}`},
		{name: "no parameters decide nothing", schema: `{required: [a]}`, held: `{a: 1}`, drift: `{b: 1}`, request: `{}`, withheld: `{b: 1}`},
		{name: "a plan change with a schema resends", schema: sizes, with: func(u *Update) { u.PlanChanged = true }, held: `{size: 1}`, request: `{size: 1}`,
			decisions: `{size: uncertain}`, forward: `{size: 1}`},
		{name: "a plan change without one does not", with: func(u *Update) { u.PlanChanged = true }, held: `{size: 1}`, request: `{size: 1}`, decisions: `{size: unchanged}`},
		{name: "a list of keys stands in for a schema", create: sized, with: func(u *Update) { u.Schema = FromKeys([]string{"size"}) },
			held: `{zones: 2, size: 1}`, request: `{zones: "2", size: "3"}`, decisions: `{zones: unchanged, size: changed}`, forward: `{size: 3}`},
		{name: "an empty list updates nothing", with: func(u *Update) { u.Schema = FromKeys(nil) }, request: `{a: 1}`,
			decisions: `{a: withheld}`, withheld: `{a: 1}`, refusal: "can update no parameters"},
		{name: "an unusable schema filters nothing and says so", with: func(u *Update) { u.Schema = Compile([]byte(`{"type": "date"}`)) },
			request: `{a: 1}`, decisions: `{a: changed}`, forward: `{a: 1}`, warning: `"date" is not a JSON Schema type`},
	})
}

func TestConversionAndDefaultsNeverLookLikeAChange(t *testing.T) {
	runAll(t, []decideCase{
		{name: "text after a number", schema: sizes, held: `{size: 20}`, request: `{size: "20"}`, decisions: `{size: unchanged}`},
		{name: "stored unconverted", schema: sizes, create: sized, held: `{size: "20", zones: "2"}`, request: `{size: 20, zones: "2"}`, decisions: `{size: unchanged, zones: unchanged}`},
		{name: "the schemas disagree on a type", schema: `{properties: {size: {type: string}}}`, create: sized, held: `{size: 20}`, request: `{size: "20"}`, decisions: `{size: unchanged}`},
		{name: "an unknown format is no fault", schema: `{properties: {n: {type: integer, format: uint8, maximum: 100.0}}}`, request: `{n: "1"}`, decisions: `{n: changed}`, forward: `{n: 1}`},
		{name: "conversion off", schema: sizes, with: func(u *Update) { u.Rules.Convert, u.Rules.Validation = false, Ignore }, held: `{size: 20}`, request: `{size: "20"}`,
			decisions: `{size: changed}`, forward: `{size: "20"}`},
		{name: "defaults go back under an object", defaults: `{limits: {cpu: 1, mem: 2}, other: 1}`, held: `{limits: {cpu: 4, mem: 2}}`, request: `{limits: {cpu: 4}}`, decisions: `{limits: unchanged}`},
		{name: "and go with its change", defaults: `{limits: {cpu: 1, mem: 2}}`, held: `{limits: {cpu: 4, mem: 2}}`, request: `{limits: {cpu: 8}}`,
			decisions: `{limits: changed}`, forward: `{limits: {cpu: 8, mem: 2}}`},
		{name: "a default action is not replayed", always: "data.op", defaults: `{data: {op: start}}`, held: `{data: {op: start, n: 1}}`, request: `{data: {n: 2}}`,
			decisions: `{data: changed}`, forward: `{data: {n: 2}}`, apply: `{data: {op: start, n: 2}}`},
	})
}

func TestWithheldValuesAreRefusedOrRecorded(t *testing.T) {
	const held = `{region: eu, size: 1}`
	runAll(t, []decideCase{
		{name: "nothing else differs", schema: sizes, held: held, request: `{region: us, size: 1}`, decisions: `{region: withheld, size: unchanged}`, withheld: `{region: us}`,
			refusal: `region cannot be changed after creation, and nothing else in this update differs. Plan "small" can update: size, ssl.`},
		{name: "a misspelt key", schema: sizes, request: `{siez: 1}`, decisions: `{siez: withheld}`, withheld: `{siez: 1}`, refusal: "did you mean size?"},
		{name: "the rest goes", schema: sizes, held: held, request: `{region: us, size: 2}`, decisions: `{region: withheld, size: changed}`,
			forward: `{size: 2}`, withheld: `{region: us}`, warning: "region cannot be changed"},
		{name: "send all asks for nothing", schema: sizes, with: func(u *Update) { u.Rules.Send = SendAll }, held: held, request: `{region: us, size: 1}`,
			decisions: `{region: withheld, size: always}`, forward: `{size: 1}`, withheld: `{region: us}`, refusal: "nothing else"},
		{name: "already recorded", schema: sizes, held: held, drift: `{region: us}`, request: `{region: us}`, decisions: `{region: withheld}`, withheld: `{region: us}`, warning: "region"},
		{name: "recorded with another value", schema: sizes, held: held, drift: `{region: ap}`, request: `{region: us}`, decisions: `{region: withheld}`, withheld: `{region: us}`, refusal: "region"},
		{name: "an upgrade asks for something", schema: sizes, with: func(u *Update) { u.OtherChange = true }, held: held, request: `{region: us}`,
			decisions: `{region: withheld}`, withheld: `{region: us}`, warning: "region"},
		{name: "strict", schema: sizes, with: func(u *Update) { u.Rules.Undeclared = Strict }, held: held, request: `{region: us, size: 2}`,
			decisions: `{region: withheld, size: changed}`, forward: `{size: 2}`, withheld: `{region: us}`, refusal: "region cannot be changed after creation. Plan"},
		{name: "ignore", schema: sizes, with: func(u *Update) { u.Rules.Undeclared = Ignore }, held: held, request: `{region: us}`, decisions: `{region: withheld}`, withheld: `{region: us}`},
		{name: "drift ends", schema: sizes, held: held, drift: `{region: us, size: 5, zones: 3}`, request: `{region: eu, size: 2}`,
			decisions: `{region: unchanged, size: changed}`, forward: `{size: 2}`, withheld: `{zones: 3}`},
	})
}

func TestFixedMembersAreTakenOutOfAnObject(t *testing.T) {
	const held = `{data: {edition: a, memory: 1}}`
	runAll(t, []decideCase{
		{name: "an equal one", schema: nested, held: held, request: `{data: {edition: a, memory: 2}}`,
			decisions: `{data: changed}`, forward: `{data: {memory: 2}}`, apply: `{data: {edition: a, memory: 2}}`},
		{name: "one left out", schema: nested, held: held, request: `{data: {memory: 1}}`, decisions: `{data: unchanged}`},
		{name: "one that differs", schema: nested, held: held, request: `{data: {edition: b, memory: 2}}`, decisions: `{data: changed, data.edition: withheld}`,
			forward: `{data: {memory: 2}}`, apply: `{data: {edition: a, memory: 2}}`, withheld: `{data.edition: b}`, warning: "data.edition"},
		{name: "and nothing else does", schema: nested, held: held, request: `{data: {edition: b, memory: 1}}`,
			decisions: `{data: unchanged, data.edition: withheld}`, withheld: `{data.edition: b}`, refusal: "data.edition cannot"},
		{name: "an emptied object is not sent", schema: nested, held: held, request: `{data: {edition: b}}`,
			decisions: `{data: withheld, data.edition: withheld}`, withheld: `{data.edition: b}`, refusal: "data.edition cannot"},
		{name: "an open object goes whole", schema: `{properties: {data: {properties: {memory: {}}}}}`, held: held, request: `{data: {edition: a, memory: 2}}`,
			decisions: `{data: changed}`, forward: `{data: {edition: a, memory: 2}}`},
		{name: "at any depth", schema: `{properties: {a: {properties: {b: {properties: {c: {readOnly: true}}}}}}}`, held: `{a: {b: {c: 1, d: 1}}}`, request: `{a: {b: {c: 1, d: 2}}}`,
			decisions: `{a: changed}`, forward: `{a: {b: {d: 2}}}`, apply: `{a: {b: {c: 1, d: 2}}}`},
		{name: "inside a list, by position", schema: `{properties: {nodes: {items: {additionalProperties: false, properties: {n: {}}}}}}`,
			held: `{nodes: [{n: 1, zone: a}, {n: 1, zone: a}]}`, request: `{nodes: [{n: 2, zone: a}, {n: 1, zone: b}]}`, decisions: `{nodes: changed, nodes.1.zone: withheld}`,
			forward: `{nodes: [{n: 2}, {n: 1}]}`, apply: `{nodes: [{n: 2, zone: a}, {n: 1, zone: a}]}`, withheld: `{nodes.1.zone: b}`, warning: "nodes.1.zone"},
		{name: "leaving it out ends no drift", schema: nested, held: held, drift: `{data.edition: b}`, request: `{data: {memory: 2}}`, decisions: `{data: changed}`,
			forward: `{data: {memory: 2}}`, apply: `{data: {edition: a, memory: 2}}`, withheld: `{data.edition: b}`},
		{name: "removing its item does", schema: `{properties: {nodes: {items: {additionalProperties: false, properties: {n: {}}}}}}`, drift: `{nodes.1.zone: b}`,
			held: `{nodes: [{n: 1}, {n: 1, zone: a}]}`, request: `{nodes: [{n: 1}]}`, decisions: `{nodes: changed}`, forward: `{nodes: [{n: 1}]}`},
		{name: "a key with a dot is not a path", schema: nested, held: `{data: {edition: a, memory: 1}, data.edition: x}`, drift: `{data.edition: b, 'data\.edition': y}`,
			request: `{data.edition: x}`, decisions: `{data.edition: unchanged}`, withheld: `{data.edition: b}`},
		{name: "nor a path such a key", schema: nested, held: held, drift: `{data.edition: b, 'data\.edition': y}`,
			request: held, decisions: `{data: unchanged}`, withheld: `{'data\.edition': y}`},
	})
}

func TestKeysThatTheSchemaNeedsAreAdded(t *testing.T) {
	const needs = `{required: [password], properties: {password: {}, size: {}}}`
	runAll(t, []decideCase{
		{name: "from the request", schema: needs, held: `{password: p, size: 1}`, request: `{password: p, size: 2}`, decisions: `{password: required, size: changed}`, forward: `{password: p, size: 2}`},
		{name: "from the applied values", schema: needs, held: `{password: p}`, request: `{size: 2}`, decisions: `{password: required, size: changed}`, forward: `{password: p, size: 2}`},
		{name: "with no key left", schema: needs, held: `{password: p, size: 1}`, request: `{size: 1}`, decisions: `{password: required, size: unchanged}`, forward: `{password: p}`},
		{name: "never a fetched value", schema: needs, held: `{password: xxx}`, unconfirmed: "password", request: `{size: 2}`, decisions: `{size: changed}`, forward: `{size: 2}`, refusal: "password: is required"},
		{name: "never an action", schema: needs, always: "password", held: `{password: p}`, request: `{size: 2}`, decisions: `{size: changed}`, forward: `{size: 2}`, refusal: "password: is required"},
		{name: "no parameters where none would do", schema: needs, held: `{size: 1}`, request: `{size: 1}`, decisions: `{size: unchanged}`},
		{name: "for a dependency, also unvalidated", schema: `{properties: {a: {}, b: {}}, dependencies: {a: [b]}}`, with: func(u *Update) { u.Rules.Validation = Ignore },
			held: `{a: 1, b: 1}`, request: `{a: 2}`, decisions: `{a: changed, b: required}`, forward: `{a: 2, b: 1}`},
		{name: "only some where keys rule each other out", schema: `{properties: {a: {}, b: {}, c: {}}, oneOf: [{required: [b]}, {required: [c]}]}`,
			held: `{a: 1, b: 1, c: 1}`, request: `{a: 2, b: 1, c: 1}`, decisions: `{a: changed, b: required, c: unchanged}`, forward: `{a: 2, b: 1}`},
		{name: "what is validated is what is forwarded", schema: sizes, held: `{size: 500}`, request: `{size: 500, ssl: a}`, decisions: `{size: unchanged, ssl: changed}`, forward: `{ssl: a}`},
		{name: "a fault under warn", schema: sizes, with: func(u *Update) { u.Rules.Validation = Warn }, request: `{size: 500}`, decisions: `{size: changed}`, forward: `{size: 500}`, warning: "size: must be at most 100"},
	})
}

func TestAdoptionLearnsBaselines(t *testing.T) {
	runAll(t, []decideCase{
		{name: "a fixed key", schema: sizes, create: sized, with: adopted, request: `{region: eu, size: 1}`,
			decisions: `{region: unchanged, size: changed}`, forward: `{size: 1}`, baseline: `{region: eu}`, warning: "region cannot be changed after creation and was not forwarded"},
		{name: "not one that no provision could set", schema: sizes, create: sized, with: adopted, request: `{colour: red}`, decisions: `{colour: withheld}`, withheld: `{colour: red}`, refusal: "colour"},
		{name: "a fixed member", schema: nested, create: sized, with: adopted, request: `{data: {edition: a, memory: 1}}`,
			decisions: `{data: changed}`, forward: `{data: {memory: 1}}`, apply: `{data: {edition: a, memory: 1}}`, warning: "data.edition"},
		{name: "in an unchanged object", schema: nested, with: adopted, held: `{data: {memory: 1}}`, request: `{data: {edition: a, memory: 1}}`,
			decisions: `{data: unchanged}`, baseline: `{data: {edition: a, memory: 1}}`, warning: "data.edition"},
		{name: "a masked value causes no refusal", schema: sizes, with: func(u *Update) { u.Rules.Undeclared = Strict }, held: `{password: xxx}`, unconfirmed: "password",
			request: `{password: p}`, decisions: `{password: unchanged}`, baseline: `{password: p}`, warning: "password"},
		{name: "a masked member is not kept", schema: nested, held: `{data: {password: xxx, memory: 1}}`, unconfirmed: "data", uncertain: "data",
			request: `{data: {memory: 1}}`, decisions: `{data: uncertain}`, forward: `{data: {memory: 1}}`},
	})
}

func TestAnUpdateReportsWhatItLeftOutAndRefused(t *testing.T) {
	u := Update{Requested: object(t, `{size: 2}`), Schema: schema(t, sizes), Rules: standard()}
	if d := Decide(u); d.Rewritten || d.Validation != Passed {
		t.Errorf("an untouched request gave %+v", d)
	}
	u.Requested, u.Held = object(t, `{size: "200", ssl: a, region: eu}`), holding(object(t, `{ssl: a, region: eu}`))
	d := Decide(u)
	expect(t, "converted", d.Converted, `{size: 200, ssl: a, region: eu}`)
	if !d.Rewritten || d.Validation != Failed || !slices.Equal(d.Unchanged, []string{"region", "ssl"}) || !slices.Equal(d.RefusedKeys, []string{"size"}) {
		t.Errorf("got %+v", d)
	}
}

func TestUpdatableKeysAreFoundThroughEveryKeyword(t *testing.T) {
	for text, want := range map[string]bool{
		`{patternProperties: {^k: {}}}`: true,
		`{required: [k]}`:               true,
		`{$ref: "#/definitions/a", definitions: {a: {properties: {k: {}}}}}`:                 true,
		`{$ref: "#/definitions/a", properties: {k: {}}, definitions: {a: {required: [x]}}}`:  true,
		`{properties: {k: {$ref: "#/definitions/a"}}, definitions: {a: {readOnly: true}}}`:   false,
		`{oneOf: [{properties: {k: false}}, {allOf: [{anyOf: [{properties: {k: {}}}]}]}]}`:   true,
		`{if: {required: [x]}, then: {properties: {k: {}}}, else: {properties: {k: false}}}`: true,
		`{properties: {x: {}}, if: {properties: {k: {}}}, then: {}}`:                         false,
		`{dependencies: {x: {properties: {k: {}}}}}`:                                         true,
		`{properties: {x: {}}, additionalProperties: true}`:                                  true,
		`{properties: {x: {}}}`:                                                                   false,
		`{properties: {k: false}, additionalProperties: true}`:                                    false,
		`{properties: {k: {not: {}}}, additionalProperties: true}`:                                false,
		`{not: {required: [k]}, additionalProperties: true}`:                                      false,
		`{not: {required: [k, x]}}`:                                                               true,
		`{$schema: "https://json-schema.org/draft/2020-12/schema", unevaluatedProperties: false}`: false,
	} {
		d := Decide(Update{Requested: object(t, `{k: 1}`), Schema: schema(t, text), Rules: standard()})
		if got := d.Decisions["k"].Forwarded(); got != want {
			t.Errorf("%s: updatable = %v", text, got)
		}
	}
}

func TestSummaryListsUpdatableAndFixedKeys(t *testing.T) {
	update := schema(t, `{properties: {size: {}, reboot: {}, data: {additionalProperties: false, properties: {memory: {}}}}}`)
	sum := Summarize(schema(t, sized), update, []string{"zones"})
	got := ListKeys(sum.Updatable) + " | " + ListKeys(sum.Fixed) + " | " + ListKeys(sum.UpdateOnly)
	if got != "data, reboot, size, zones | data.edition, region | reboot" || sum.All {
		t.Errorf("got %s, all %v", got, sum.All)
	}
	if sum := Summarize(schema(t, sized), nil, nil); !sum.All || sum.Fixed != nil {
		t.Errorf("without an update schema: %+v", sum)
	}
	open := schema(t, `{properties: {alias: {}}, additionalProperties: true}`)
	if !open.Declares("alias") || open.Declares("keyID") || (*Schema)(nil).Declares("alias") {
		t.Error("only a named key is declared")
	}
}
