//! Implements the subset of JSON Schema in which a manifest describes its hook's `config`.
//!
//! The schema is untrusted and is evaluated outside the sandbox. The subset therefore has no `$ref`, no
//! patterns and no combinators, which keeps validation time proportional to the schema's size.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    json,
    keyword::{self, keywords},
    toml_source::{Check, ValidationError},
};

keywords! {
    pub enum Type {
        Object = "object",
        Array = "array",
        String = "string",
        Integer = "integer",
        Number = "number",
        Boolean = "boolean",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ConfigSchema {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<Type>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The allowed keys. If this is empty, any key is allowed.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub properties: IndexMap<String, ConfigSchema>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub required: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Box<ConfigSchema>>,
    #[serde(rename = "enum", skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

impl ConfigSchema {
    /// Validates a value, and fills in the defaults of its missing keys.
    pub fn apply(&self, value: &mut Value) -> Result<(), ValidationError> {
        self.check_shallow(value).map_err(|message| ValidationError::at("", message))?;
        match value {
            Value::Object(fields) if !self.properties.is_empty() => {
                let known: Vec<&str> = self.properties.keys().map(String::as_str).collect();
                for (key, field) in fields.iter_mut() {
                    let Some(schema) = self.properties.get(key) else {
                        return Err(ValidationError::at(key, keyword::unknown("key", key, &known)));
                    };
                    schema.apply(field).map_err(|error| error.under(key))?;
                }
                for (key, schema) in &self.properties {
                    if let Some(default) = &schema.default {
                        fields.entry(key).or_insert_with(|| default.clone());
                    }
                }
            }
            Value::Array(items) => {
                if let Some(schema) = &self.items {
                    for (index, item) in items.iter_mut().enumerate() {
                        schema.apply(item).map_err(|error| error.under(&index.to_string()))?;
                    }
                }
            }
            _ => {}
        }
        match self.required.iter().find(|key| value.get(key).is_none()) {
            Some(key) => Err(ValidationError::at("", format!("`{key}` is missing; add it"))),
            None => Ok(()),
        }
    }

    fn check_shallow(&self, value: &Value) -> Result<(), String> {
        let has_type = |kind: Type| match kind {
            Type::Integer => value.is_i64() || value.is_u64(),
            kind => kind.name() == json::type_name(value),
        };
        if let Some(kind) = self.kind.filter(|kind| !has_type(*kind)) {
            return Err(format!("give a value of type {kind}, not {}", json::type_name(value)));
        }
        if !self.choices.is_empty() && !self.choices.contains(value) {
            return Err(format!("use one of {}", Value::from(self.choices.clone())));
        }
        match (value.as_f64(), self.minimum, self.maximum) {
            (Some(number), Some(least), _) if number < least => Err(format!("give at least {least}")),
            (Some(number), _, Some(most)) if number > most => Err(format!("give at most {most}")),
            _ => Ok(()),
        }
    }
}

impl Check for ConfigSchema {
    fn check(&self) -> Result<(), ValidationError> {
        if let Some(default) = &self.default {
            self.check_shallow(default).map_err(|message| ValidationError::at("default", message))?;
        }
        for (key, schema) in &self.properties {
            schema.check().map_err(|error| error.under(key).under("properties"))?;
        }
        if let Some(items) = &self.items {
            items.check().map_err(|error| error.under("items"))?;
        }
        Ok(())
    }
}
