package scenario

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/workloads"
)

// Schema returns the JSON Schema of scenario files. It serves editors; Parse checks much that it cannot.
func Schema() []byte {
	reflector := &jsonschema.Reflector{
		FieldNameTag: "yaml", RequiredFromJSONSchemaTags: true, Anonymous: true, DoNotReference: true,
		Mapper: spelling,
		LookupComment: func(t reflect.Type, name string) string {
			if t.Kind() != reflect.Struct {
				return ""
			}
			field, _ := t.FieldByName(name)
			return field.Tag.Get("doc")
		},
	}
	schema := reflector.Reflect(&Scenario{})
	schema.Version, schema.Title = "http://json-schema.org/draft-07/schema#", "zabotage scenario"
	schema.PatternProperties = map[string]*jsonschema.Schema{"^x-": {Description: "Ignored: a place for YAML anchors."}}
	schema.Properties.Value("claims").Items.Enum = enum(claims)
	schema.Properties.Value("without").Items.Enum = enum(nemesis.Values()["kind"])
	known := schema.Properties.Value("known").Items
	known.Required, known.Properties.Value("rule").Enum = []string{"rule", "why"}, enum(ruleNames())
	known.Properties.Value("fault").Enum, known.Properties.Value("version").Type = enum(nemesis.Values()["kind"]), ""

	workload := schema.Properties.Value("workloads").Items
	workload.Required, workload.Properties.Value("kind").Enum = []string{"kind"}, enum(workloadKinds())
	for _, kind := range workloads.Kinds() {
		if kind.Params != nil {
			params := workload.Properties.Value("params")
			params.AnyOf = append(params.AnyOf, reflector.Reflect(kind.Params))
		}
	}
	schema.Properties.Value("faults").Items.AnyOf = []*jsonschema.Schema{{Required: []string{"kind"}}, {Required: []string{"run"}}}
	for _, list := range []string{"faults", "script"} {
		describeFault(schema.Properties.Value(list).Items)
	}
	text, _ := json.MarshalIndent(schema, "", "  ")
	return append(text, '\n')
}

func describeFault(fault *jsonschema.Schema) {
	values := nemesis.Values()
	for _, key := range []string{"kind", "shape", "between", "file", "until"} {
		if property, ok := fault.Properties.Get(key); ok {
			property.Enum = enum(values[key])
		}
	}
	long := fault.Properties.Value("when")
	long.Properties.Value("event").Enum, long.Properties.Value("action").Enum = enum(values["event"]), enum(values["action"])
	fault.Properties.Set("when", &jsonschema.Schema{Description: long.Description, AnyOf: []*jsonschema.Schema{{Enum: enum(values["event"])}, long}})
}

// spelling describes the types that are written otherwise than Go holds them.
func spelling(t reflect.Type) *jsonschema.Schema {
	types := func(names string) (schemas []*jsonschema.Schema) {
		for name := range strings.FieldsSeq(names) {
			schemas = append(schemas, &jsonschema.Schema{Type: name})
		}
		return schemas
	}
	switch t {
	case reflect.TypeFor[time.Duration]():
		return &jsonschema.Schema{Type: "string", Examples: []any{"30s", "150 ticks"}}
	case reflect.TypeFor[nemesis.Range]():
		return &jsonschema.Schema{Type: "string", Examples: []any{"2s", "3s..8s", "10 ticks", "1..3 syncLimit"}}
	case reflect.TypeFor[nemesis.Target]():
		one := append([]*jsonschema.Schema{{Enum: enum(nemesis.Values()["target"])}}, types("integer string")...)
		return &jsonschema.Schema{AnyOf: append(slices.Clone(one), &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{AnyOf: one}})}
	case reflect.TypeFor[map[string]string]():
		value := &jsonschema.Schema{AnyOf: types("string number boolean")}
		config := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: value}
		for _, key := range commonSettings {
			config.Properties.Set(key, value)
		}
		return config
	}
	return nil
}

func enum(words []string) []any {
	values := make([]any, len(words))
	for i, word := range words {
		values[i] = word
	}
	return values
}
