//! Parses the result of `tools/call` into what a hook's caller and the model can use.

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Default)]
pub struct ToolResult {
    /// Content that is not text is replaced by a placeholder, or by its URI if it is a link.
    pub text: String,
    pub structured: Option<Value>,
    pub is_error: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    content: Option<Vec<Block>>,
    structured_content: Option<Value>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    Resource {
        resource: Resource,
    },
    ResourceLink {
        uri: String,
    },
    Image {},
    Audio {},
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
struct Resource {
    text: Option<String>,
}

impl ToolResult {
    /// The error is a clause about the server.
    pub fn parse(result: Value) -> Result<Self, String> {
        let fields: Fields = serde_json::from_value(result)
            .map_err(|error| format!("its answer is not a tool result: {error}"))?;
        if let Fields { content: None, structured_content: None, is_error: None } = fields {
            return Err("its answer is not a tool result: it has no `content`".to_owned());
        }
        let parts = fields.content.into_iter().flatten().map(|block| match block {
            Block::Text { text } | Block::ResourceLink { uri: text } => text,
            Block::Resource { resource } => {
                resource.text.unwrap_or_else(|| "[a binary resource, left out]".to_owned())
            }
            Block::Image {} | Block::Audio {} => "[an image or sound, left out]".to_owned(),
            Block::Unknown => "[content of an unknown type, left out]".to_owned(),
        });
        let text = parts.collect::<Vec<_>>().join("\n");
        Ok(Self { text, structured: fields.structured_content, is_error: fields.is_error == Some(true) })
    }
}
