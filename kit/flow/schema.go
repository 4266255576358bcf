package flow

import _ "embed" // for the schema

//go:embed flow.schema.json
var schema string

// Schema returns the JSON Schema of the flow document, with which an editor completes and checks it.
func Schema() []byte { return []byte(schema) }
