package harness

import (
	"fmt"
	"strings"

	"osbproxy/internal/jsonval"
)

// The default catalog has one service, named "db".
//
// Plans "small" and "large" are created with region (string), size (integer),
// backups (boolean) and data (an object of the strings edition and tier), and
// let other keys through. Their update schema is closed: size, backups and
// data.tier can change, so region and data.edition are fixed. Plan "free" has
// no schemas, and no plan has one for binding.
const (
	ServiceID = "service-db"
	PlanSmall = "plan-small"
	PlanLarge = "plan-large"
	PlanFree  = "plan-free"
)

const defaultSchemas = `{"service_instance": {
	"create": {"parameters": {"$schema": "http://json-schema.org/draft-04/schema#", "type": "object", "properties": {
		"region": {"type": "string"}, "size": {"type": "integer"}, "backups": {"type": "boolean"},
		"data": {"type": "object", "properties": {"edition": {"type": "string"}, "tier": {"type": "string"}}}}}},
	"update": {"parameters": {"$schema": "http://json-schema.org/draft-04/schema#", "type": "object", "additionalProperties": false, "properties": {
		"size": {"type": "integer"}, "backups": {"type": "boolean"},
		"data": {"type": "object", "additionalProperties": false, "properties": {"tier": {"type": "string"}}}}}}}}`

// DefaultCatalog is what a Broker serves unless given another.
func DefaultCatalog(retrievable bool) string {
	return CatalogOf(retrievable, PlanJSON(PlanSmall, "small", defaultSchemas), PlanJSON(PlanLarge, "large", defaultSchemas), PlanJSON(PlanFree, "free", ""))
}

// CatalogOf is a catalog of the default service with the given plans.
func CatalogOf(retrievable bool, plans ...string) string {
	return fmt.Sprintf(`{"services": [{"id": %q, "name": "db", "description": "A database", "bindable": true, "plan_updateable": true,
	"instances_retrievable": %[2]t, "bindings_retrievable": %[2]t, "plans": [%s]}]}`, ServiceID, retrievable, strings.Join(plans, ", "))
}

// PlanJSON is a plan for CatalogOf. Schemas is the JSON of its "schemas", or "".
func PlanJSON(id, name, schemas string) string {
	if schemas != "" {
		schemas = `, "schemas": ` + schemas
	}
	return fmt.Sprintf(`{"id": %s, "name": %s, "description": "A plan"%s}`, quote(id), quote(name), schemas)
}

// updateSchemas gives the update schema of each plan, and none for a broken catalog.
func updateSchemas(catalog string) map[string]any {
	schemas := map[string]any{}
	root, _ := jsonval.ParseLenient([]byte(catalog))
	services, _ := At(root, "services").([]any)
	for _, service := range services {
		plans, _ := At(service, "plans").([]any)
		for _, plan := range plans {
			schemas[text(At(plan, "id"))] = At(plan, "schemas", "service_instance", "update", "parameters")
		}
	}
	return schemas
}

// forbiddenKey names a key that a closed schema does not list under "properties", or gives "".
func forbiddenKey(schema, value any) string {
	members, _ := value.(map[string]any)
	for key, member := range members {
		inner := At(schema, "properties", key)
		if inner == nil && At(schema, "additionalProperties") == false {
			return key
		}
		if path := forbiddenKey(inner, member); path != "" {
			return key + "." + path
		}
	}
	return ""
}
