// Package selector chooses the upstream of a new instance by match terms.
//
// The choice depends on the request, the rules and what each upstream offers.
// Health is not among its inputs, so an outage never moves an instance.
package selector

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"

	"osbproxy/internal/jsonval"
)

// Operator says what a term asks of the values that its path finds.
type Operator string

// NotIn and DoesNotExist are the exact opposites of In and Exists, so they hold
// where a path finds nothing.
const (
	In           Operator = "In"
	NotIn        Operator = "NotIn"
	Exists       Operator = "Exists"
	DoesNotExist Operator = "DoesNotExist"
)

const roots = "context, parameters, service_id, plan_id, organization_guid, space_guid, service_name or plan_name"

// Term is one condition on a provision request. Make it with NewTerm.
type Term struct {
	// Path is as the operator wrote it.
	Path     string
	Operator Operator
	Values   []string

	query *jsonpath.Path
}

// ReadsNames reports whether the term is about service_name or plan_name, which only a catalog can give.
func (t Term) ReadsNames() bool {
	name := root(t.query)
	return name == "service_name" || name == "plan_name"
}

// root returns the member of the request that a path starts with, or "".
func root(query *jsonpath.Path) (name spec.Name) {
	if segments := query.Query().Segments(); len(segments) > 0 && !segments[0].IsDescendant() && len(segments[0].Selectors()) == 1 {
		name, _ = segments[0].Selectors()[0].(spec.Name)
	}
	return name
}

// NewTerm refuses a term that could never work. Its error joins every fault,
// as by errors.Join.
func NewTerm(path, operator string, values []string) (Term, error) {
	query, pathErr := compile(path)
	t := Term{Path: path, Operator: Operator(operator), Values: slices.Clone(values), query: query}
	if err := errors.Join(pathErr, t.checkOperator()); err != nil {
		return Term{}, err
	}
	return t, nil
}

func (t Term) checkOperator() error {
	switch t.Operator {
	case In, NotIn:
		if len(t.Values) == 0 {
			return fmt.Errorf("operator %s needs values; list at least one, or use Exists or DoesNotExist", t.Operator)
		}
	case Exists, DoesNotExist:
		if len(t.Values) > 0 {
			return fmt.Errorf("operator %s takes no values; remove them, or use In or NotIn", t.Operator)
		}
	default:
		return fmt.Errorf("operator %.40q is unknown; use In, NotIn, Exists or DoesNotExist", t.Operator)
	}
	return nil
}

func parse(path string) (*jsonpath.Path, error) {
	switch {
	case strings.HasPrefix(path, "$"):
	case strings.HasPrefix(path, "["), strings.HasPrefix(path, "."):
		path = "$" + path
	default:
		path = "$." + path
	}
	return jsonpath.Parse(path)
}

// awkwardKey finds a key after a dot that JSONPath accepts only in brackets.
var awkwardKey = regexp.MustCompile(`\.([0-9][\w/:@-]*|\w*[/:@-][\w/:@-]*)`)

func compile(path string) (*jsonpath.Path, error) {
	query, err := parse(path)
	if err != nil {
		bracketed := awkwardKey.ReplaceAllString(path, "['$1']")
		if _, err := parse(bracketed); err == nil {
			return nil, fmt.Errorf("path %q is not valid JSONPath; write it as %s", path, bracketed)
		}
		return nil, fmt.Errorf("path %q is not valid JSONPath; write it like parameters.region, context['my-key'] or parameters.zones[*]", path)
	}
	switch name := root(query); name {
	case "context", "parameters":
	case "service_id", "plan_id", "organization_guid", "space_guid", "service_name", "plan_name":
		if len(query.Query().Segments()) > 1 {
			return nil, fmt.Errorf("path %q looks inside %s, which is text; end the path there", path, string(name))
		}
	default:
		return nil, fmt.Errorf("path %q is not part of a provision request; start it with %s", path, roots)
	}
	return query, nil
}

// Holds reports whether the term is true of a provision body, to which the
// caller has added service_name and plan_name. Where the path finds several
// values, In holds if any is listed.
func (t Term) Holds(request map[string]any) bool {
	found := t.query.Select(request)
	hit := len(found) > 0
	if t.Operator == In || t.Operator == NotIn {
		hit = slices.ContainsFunc(found, func(v any) bool { return slices.Contains(t.Values, text(v)) })
	}
	return hit == (t.Operator == In || t.Operator == Exists)
}

func text(value any) string {
	if s, ok := value.(string); ok {
		return s
	}
	return string(jsonval.Encode(value))
}

// String gives the term as in: parameters.region In [eu-west-1, eu-central-1].
func (t Term) String() string {
	if len(t.Values) == 0 {
		return fmt.Sprintf("%s %s", t.Path, t.Operator)
	}
	return fmt.Sprintf("%s %s [%s]", t.Path, t.Operator, strings.Join(t.Values, ", "))
}

// Contradiction returns the index of the first term that cannot hold together
// with the earlier ones on the same path, or -1.
func Contradiction(terms []Term) int {
	for i, last := range terms {
		var same []Term
		for _, t := range terms[:i+1] {
			if t.query.String() == last.query.String() {
				same = append(same, t)
			}
		}
		if !satisfiable(same, last.query.Query().Singular() != nil) {
			return i
		}
	}
	return -1
}

// satisfiable takes terms on one path. A path that can find several values may
// meet each In with another.
func satisfiable(terms []Term, singular bool) bool {
	has := func(op Operator) bool {
		return slices.ContainsFunc(terms, func(t Term) bool { return t.Operator == op })
	}
	if has(DoesNotExist) && (has(Exists) || has(In)) {
		return false
	}
	allowed := func(value string) bool {
		return !slices.ContainsFunc(terms, func(t Term) bool {
			listed := slices.Contains(t.Values, value)
			return t.Operator == NotIn && listed || t.Operator == In && singular && !listed
		})
	}
	return !slices.ContainsFunc(terms, func(t Term) bool { return t.Operator == In && !slices.ContainsFunc(t.Values, allowed) })
}
