//! Rewrites a tool's JSON Schema into the subset that Anthropic and OpenAI accept. One schema that they refuse
//! would fail every request. The result allows all that the original does, and the tool checks the rest.

use serde_json::{Map, Value, json};

use super::conversation::ToolSpec;
use crate::types::json::{self, items};

/// The keywords that providers refuse at the top of a schema.
const REFUSED_AT_TOP: [&str; 7] = ["oneOf", "anyOf", "allOf", "not", "enum", "const", "$ref"];

/// How many branches and references are followed in one schema, since references may form a cycle.
const MOST_BRANCHES: usize = 256;

pub fn offered(tool: &ToolSpec) -> ToolSpec {
    ToolSpec {
        name: tool.name.clone(),
        description: tool.description.clone(),
        schema: accepted(&tool.schema),
    }
}

/// Returns a tool that takes any object, for a server that still refuses its schema. The model reads that as text.
pub fn in_description(tool: &ToolSpec) -> ToolSpec {
    ToolSpec {
        name: tool.name.clone(),
        description: format!(
            "{}\n\nThe arguments must match this JSON Schema: {}",
            tool.description, tool.schema
        ),
        schema: json!({ "type": "object", "properties": {}, "additionalProperties": true }),
    }
}

fn accepted(schema: &Value) -> Value {
    let mut top = json::fields(schema.clone());
    if REFUSED_AT_TOP.iter().any(|keyword| top.contains_key(*keyword)) {
        let mut union = Union { root: schema, properties: Map::new(), forms: Vec::new(), visits: 0 };
        let required = union.add(schema);
        top.retain(|keyword, _| !REFUSED_AT_TOP.contains(&keyword.as_str()) && keyword != "required");
        top.insert("properties".to_owned(), union.properties.into());
        if !required.is_empty() {
            top.insert("required".to_owned(), required.into());
        }
        if !union.forms.is_empty() {
            let forms = union.forms.join(" or ");
            let description = format!("{} Give at least {forms}.", json::text(&schema["description"]));
            top.insert("description".to_owned(), description.trim().into());
        }
    }
    top.retain(|keyword, value| keyword != "required" || value.is_array());
    let mut top = Value::Object(top);
    top["type"] = "object".into();
    if !top["properties"].is_object() {
        top["properties"] = json!({});
    }
    add_missing_items(&mut top);
    top
}

/// The properties of all branches of a schema.
struct Union<'a> {
    root: &'a Value,
    properties: Map<String, Value>,
    /// The properties that each alternative requires, as text for the model.
    forms: Vec<String>,
    visits: usize,
}

impl Union<'_> {
    /// Adds a schema's properties, and returns those that it requires whichever alternative is taken.
    fn add(&mut self, schema: &Value) -> Vec<Value> {
        self.visits += 1;
        if self.visits > MOST_BRANCHES {
            return Vec::new();
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.add_property(name, property);
        }
        let mut required = items(&schema["required"]).to_vec();
        let root = self.root;
        let target = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
        for part in target.into_iter().chain(items(&schema["allOf"])) {
            required.extend(self.add(part));
        }
        for keyword in ["oneOf", "anyOf"] {
            let forms: Vec<_> = items(&schema[keyword]).iter().map(|branch| self.add(branch)).collect();
            let common =
                forms.iter().take(1).flatten().filter(|name| forms.iter().all(|form| form.contains(name)));
            required.extend(common.cloned());
            if forms.iter().all(|form| !form.is_empty()) {
                self.forms.extend(forms.into_iter().map(|form| Value::from(form).to_string()));
            }
        }
        let mut seen = std::collections::HashSet::new();
        required.retain(|name| seen.insert(name.to_string()));
        required
    }

    fn add_property(&mut self, name: &str, property: &Value) {
        let known = self.properties.entry(name).or_insert_with(|| property.clone());
        if known == property || items(&known["anyOf"]).contains(property) {
            return;
        }
        let is_bare_choice = known.as_object().is_some_and(|known| known.len() == 1);
        match known.get_mut("anyOf").and_then(Value::as_array_mut) {
            Some(choices) if is_bare_choice => choices.push(property.clone()),
            _ => *known = json!({ "anyOf": [known.take(), property] }),
        }
    }
}

/// Gives each array the `items` without which OpenAI refuses it.
fn add_missing_items(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    if schema.get("type").is_some_and(|kind| kind == "array" || items(kind).contains(&"array".into())) {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(add_missing_items)
            }
            ("oneOf" | "anyOf" | "allOf" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(add_missing_items)
            }
            ("items" | "additionalProperties", inner) => add_missing_items(inner),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_schema_is_unchanged() {
        let choice = json!({ "oneOf": [{ "type": "string" }], "default": { "type": "array" } });
        let schema = json!({ "type": "object", "properties": { "a": choice }, "required": ["a"] });
        assert_eq!(accepted(&schema), schema);
    }

    #[test]
    fn alternatives_become_one_object_that_requires_only_what_all_of_them_do() {
        let by_id = json!({ "properties": { "by": { "const": "id" }, "id": {} }, "required": ["by", "id"] });
        let by_name =
            json!({ "properties": { "by": { "const": "name" }, "name": {} }, "required": ["by", "name"] });
        let schema =
            accepted(&json!({ "oneOf": [by_id, { "$ref": "#/$defs/n" }], "$defs": { "n": by_name } }));
        let by = json!({ "anyOf": [{ "const": "id" }, { "const": "name" }] });
        assert_eq!(schema["properties"], json!({ "by": by, "id": {}, "name": {} }));
        assert_eq!(schema["required"], json!(["by"]));
        assert_eq!(schema["description"], r#"Give at least ["by","id"] or ["by","name"]."#);
        assert!(schema.get("oneOf").is_none());
    }

    #[test]
    fn a_schema_that_refers_to_itself_ends() {
        let schema =
            json!({ "allOf": [{ "$ref": "#" }, { "$ref": "#" }, { "required": ["a"] }], "required": ["b"] });
        assert_eq!(accepted(&schema), json!({ "properties": {}, "required": ["b"], "type": "object" }));
    }
}
