package params

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"osbproxy/internal/jsonval"
)

// rule reads a keyword that holds no subschema. Unknown ones are dropped.
func (p *parser) rule(n *node, siblings map[string]any, keyword string, s site) {
	add := func(keyword string, value any) { n.rules = append(n.rules, rule{keyword, value}) }
	switch keyword {
	case "type":
		add(keyword, p.types(n, s))
	case "enum":
		options, _ := s.value.([]any)
		if len(options) == 0 {
			p.fail(s.errorf("a list of at least one value is expected"))
		}
		add(keyword, p.options(n, s, options))
	case "const":
		p.options(n, s, []any{s.value})
		add(keyword, s.value)
	case "minimum", "maximum":
		if exclusive := "exclusiveM" + keyword[1:]; siblings[exclusive] == true {
			keyword = exclusive
		}
		add(keyword, p.number(s))
	case "exclusiveMinimum", "exclusiveMaximum":
		if _, isFlag := s.value.(bool); !isFlag {
			add(keyword, p.number(s))
		}
	case "multipleOf":
		number := p.number(s)
		if strings.HasPrefix(string(number), "-") || jsonval.Equal(number, json.Number("0")) {
			p.fail(s.errorf("a number above 0 is expected"))
		}
		add(keyword, number)
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains":
		// Engines keep counts in an int, and no request comes near this one.
		const largest = 1 << 30
		count, _ := strconv.ParseFloat(string(p.number(s)), 64)
		if count = min(count, largest); count < 0 || count != float64(int(count)) {
			p.fail(s.errorf("a whole number of 0 or more is expected"))
		}
		add(keyword, json.Number(strconv.Itoa(int(count))))
	case "uniqueItems":
		unique, ok := s.value.(bool)
		if !ok {
			p.fail(s.errorf("true or false is expected"))
		}
		if unique {
			add(keyword, true)
		}
	case "readOnly":
		n.readOnly = s.value == true
	case "pattern":
		n.pattern = p.pattern(s, p.text(s))
	case "format":
		if name, _ := s.value.(string); checkedFormat(name) {
			p.needsModern = true // gojsonschema applies formats to numbers
			add(keyword, name)
		}
	}
}

func checkedFormat(name string) bool {
	switch name {
	case "date", "time", "date-time", "email", "hostname", "ipv4", "ipv6", "uri", "uri-reference", "uuid", "json-pointer":
		return true
	}
	return false
}

func (p *parser) types(n *node, s site) []any {
	var names []string
	if name, ok := s.value.(string); ok {
		names = []string{name}
	} else if names = p.texts(s); len(names) == 0 {
		p.fail(s.errorf("at least one type is expected"))
	}
	types := typeGiven
	for _, name := range names {
		if typeNamed(name) == 0 {
			p.fail(s.errorf("%s is not a JSON Schema type", quote(name)))
		}
		types |= typeNamed(name)
	}
	n.types = n.types.and(types)
	return anys(names)
}

// options narrows n to the types of an enum, and returns it without repeats.
func (p *parser) options(n *node, s site, options []any) []any {
	types, seen := typeGiven, map[string]bool{}
	options = slices.DeleteFunc(slices.Clone(options), func(option any) bool {
		eachNumber(option, func(number json.Number) {
			p.number(site{value: number, pointer: s.pointer})
			p.needsModern = p.needsModern || !fitsFloat(number)
		})
		types |= typeOf(option)
		key := string(jsonval.Canonical(option))
		repeat := seen[key]
		seen[key] = true
		return repeat
	})
	if types.has(typeFraction) {
		types |= typeInteger // 1e3 is among them
	}
	n.types = n.types.and(types)
	return options
}

func (p *parser) number(s site) json.Number {
	number, ok := s.value.(json.Number)
	if !ok {
		p.fail(s.errorf("a number is expected"))
	} else if err := jsonval.CheckNumber(string(number)); err != nil {
		p.fail(s.errorf("%v", err))
	}
	return number
}

func (p *parser) pattern(s site, source string) *pattern {
	if known, ok := p.patterns[source]; ok || p.err != nil {
		return known
	}
	compiled, err := compilePattern(source)
	if err != nil {
		p.fail(s.errorf("the pattern %s %v", quote(source), err))
		return nil
	}
	if p.patternSize += compiled.size; p.patternSize > maxPatternsSize {
		p.fail(s.errorf("the patterns have grown too large"))
	}
	p.patterns[source] = compiled
	p.needsModern = p.needsModern || compiled.linear == nil
	return compiled
}

// fitsFloat reports whether a number is sure to survive a float64, through
// which gojsonschema compares values.
func fitsFloat(n json.Number) bool {
	return len(n) <= 15 && !strings.ContainsAny(string(n), "eE") && !strings.HasPrefix(string(n), "-0")
}

// eachNumber visits the numbers in v, and returns roughly its size in bytes.
func eachNumber(v any, visit func(json.Number)) int {
	size := 8
	switch v := v.(type) {
	case json.Number:
		visit(v)
		size += len(v)
	case string:
		size += len(v)
	case []any:
		for _, item := range v {
			size += eachNumber(item, visit)
		}
	case map[string]any:
		for key, member := range v {
			size += len(key) + eachNumber(member, visit)
		}
	}
	return size
}

func anys(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}
