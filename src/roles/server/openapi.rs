//! The OpenAPI description, from the same types as the router.

use schemars::generate::{SchemaGenerator, SchemaSettings};
use serde_json::{Value, json};

use super::request::STATUSES;
use crate::core::team::{API, Endpoint, GRANT_HEADER, Refusal};

pub(super) struct Description {
    paths: Value,
    schemas: SchemaGenerator,
}

impl Default for Description {
    fn default() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { paths: json!({}), schemas: settings.into_generator() }
    }
}

impl Description {
    pub fn add<E: Endpoint>(&mut self) {
        let (input, text) = (E::json_schema(&mut self.schemas).to_value(), json!({ "type": "string" }));
        let in_path = E::PATH.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_query = input["properties"].as_object().into_iter().flatten().filter(|_| !E::has_body());
        let grant = |action| json!({ "name": GRANT_HEADER, "in": "header", "schema": text, "description": format!("A grant for {action}.") });
        let parameters: Vec<Value> = (in_path
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": text })))
        .chain(in_query.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })))
        .chain(E::GRANT.map(grant))
        .collect();
        let mut operation = json!({
            "summary": input["description"],
            "parameters": parameters,
            "responses": {
                "200": { "description": "Done.", "content": content(self.schemas.subschema_for::<E::Reply>().to_value()) },
                "default": { "$ref": "#/components/responses/Refusal" },
            },
        });
        if E::has_body() {
            operation["requestBody"] =
                json!({ "required": true, "content": content(self.schemas.subschema_for::<E>().to_value()) });
        }
        self.paths[format!("{API}{}", E::PATH)][E::METHOD.to_lowercase()] = operation;
    }
}

fn content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

pub fn document() -> Value {
    let Description { paths, mut schemas } = super::api::routes().description;
    let codes = STATUSES.map(|(code, status)| format!("`{code}` ({status})")).join(", ");
    let refusal = json!({ "description": format!("The codes are {codes}."), "content": content(schemas.subschema_for::<Refusal>().to_value()) });
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Pathrule",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Tokens come from the device flow of RFC 8628, which `/.well-known/oauth-authorization-server` describes.",
        },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "responses": { "Refusal": refusal },
            "schemas": schemas.take_definitions(true),
        },
    })
}
