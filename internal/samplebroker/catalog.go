package samplebroker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xeipuuv/gojsonschema"
)

// The IDs of the service "postgres" and of its plans "small" and "large".
const (
	ServiceID   = "5b1c7a52-0d0e-4c47-9a55-3f6f1d2b8e01"
	SmallPlanID = "9e3d41f6-6a3b-4f0c-8d27-b4c5a7e19c02"
	LargePlanID = "c27f8b90-1e54-4a6d-b3f8-62d0e9a4f703"
)

const updatable = `
	"storage_gb": {"type": "integer", "minimum": 10, "maximum": 1024, "description": "Disk size in GB"},
	"backups": {"type": "boolean", "description": "Take a backup every night"},
	"tags": {"type": "array", "items": {"type": "string"}, "description": "Labels for billing"}`

const closedObject = `{"$schema": "http://json-schema.org/draft-04/schema#", "type": "object", "additionalProperties": false, "properties": {`

const (
	createSchema = closedObject + `"region": {"type": "string", "enum": ["eu", "us", "ap"], "description": "Fixed at creation"},` + updatable + `}}`
	updateSchema = closedObject + updatable + `}}`
	bindSchema   = closedObject + `"role": {"type": "string", "enum": ["reader", "writer"], "description": "What the credential may do"}}}`
)

const schemas = `{
	"service_instance": {"create": {"parameters": ` + createSchema + `}, "update": {"parameters": ` + updateSchema + `}},
	"service_binding": {"create": {"parameters": ` + bindSchema + `}}}`

const catalog = `{"services": [{
	"id": "` + ServiceID + `", "name": "postgres", "description": "A pretend PostgreSQL database",
	"bindable": true, "plan_updateable": true, "instances_retrievable": true, "bindings_retrievable": true,
	"plans": [
		{"id": "` + SmallPlanID + `", "name": "small", "description": "One shared core", "schemas": ` + schemas + `},
		{"id": "` + LargePlanID + `", "name": "large", "description": "Eight cores", "schemas": ` + schemas + `}]}]}`

// mustCompile is for the constants above, so a failure is a bug.
func mustCompile(schema string) *gojsonschema.Schema {
	compiled, err := gojsonschema.NewSchema(gojsonschema.NewStringLoader(schema))
	if err != nil {
		panic(err)
	}
	return compiled
}

// validate lists every fault of the parameters in one error.
func validate(schema *gojsonschema.Schema, parameters map[string]any) error {
	result, err := schema.Validate(gojsonschema.NewRawLoader(parameters))
	if err != nil || result.Valid() {
		return err
	}
	var faults []string
	for _, fault := range result.Errors() {
		field := fault.Field()
		if field == gojsonschema.STRING_ROOT_SCHEMA_PROPERTY || strings.HasPrefix(fault.Description(), field) {
			faults = append(faults, fault.Description())
		} else {
			faults = append(faults, field+": "+fault.Description())
		}
	}
	slices.Sort(faults)
	return fmt.Errorf("invalid parameters: %s", strings.Join(faults, "; "))
}
