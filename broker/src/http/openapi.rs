//! The OpenAPI description. Each handler's arguments and result describe themselves.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::Json;
use axum::http::HeaderMap;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::extract::{Body, Open, Parameters, Part, Payload, Ready};
use super::guard::Need;
use super::routes::{self, Route};
use super::topics::Visible;
use super::{Caller, ErrorBody, Failure};

const JSON: &str = "application/json";

/// One route's description, as it is filled in.
pub(super) struct Operation<'a> {
    schemas: &'a mut SchemaGenerator,
    parameters: Vec<Value>,
    body: Option<Value>,
    content: BTreeMap<&'static str, Value>,
}

impl Operation<'_> {
    pub fn takes_header(&mut self, name: &str, description: &str) {
        let schema = json!({ "type": "string" });
        (self.parameters).push(
            json!({ "name": name, "in": "header", "description": description, "schema": schema }),
        );
    }

    pub fn gives_json<T: JsonSchema>(&mut self) {
        self.content.insert(JSON, json!({ "schema": self.schemas.subschema_for::<T>() }));
    }

    pub fn gives_text(&mut self, media_type: &'static str) {
        self.content.insert(media_type, json!({}));
    }
}

/// A handler's argument.
pub(super) trait Input {
    fn describe(_: &mut Operation<'_>) {}
}

/// A handler's result.
pub(super) trait Output {
    fn describe(operation: &mut Operation<'_>);
}

/// A handler that takes `Arguments`.
pub(super) trait Signature<Arguments> {
    fn describe(operation: &mut Operation<'_>);
}

macro_rules! signatures {
    ($(($($argument:ident)*))+) => {$(
        impl<F, Answer, $($argument: Input),*> Signature<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> Answer,
            Answer: Future<Output: Output>,
        {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::describe(operation);)*
                <Answer::Output>::describe(operation);
            }
        }
    )+};
}

signatures! { () (A) (A B) (A B C) (A B C D) (A B C D E) }

impl Input for Ready {}
impl Input for Open {}
impl Input for Caller {}
impl Input for HeaderMap {}
/// The route's path names what these two take from it.
impl Input for Part {}
impl Input for Visible {}

impl<T: JsonSchema> Input for Parameters<T> {
    fn describe(operation: &mut Operation<'_>) {
        let mut object = T::json_schema(operation.schemas).to_value();
        let (required, fields) = (object["required"].take(), object["properties"].take());
        for (name, mut schema) in fields.as_object().cloned().unwrap_or_default() {
            // A query string leaves out what JSON would call null.
            for list in ["type", "anyOf"] {
                let choices = schema.get_mut(list).and_then(Value::as_array_mut);
                choices
                    .into_iter()
                    .for_each(|it| it.retain(|it| it != "null" && it["type"] != "null"));
            }
            let required = required.as_array().is_some_and(|all| all.contains(&json!(name)));
            let mut parameter = json!({ "name": name, "in": "query", "required": required });
            if let Some(text) = schema.as_object_mut().and_then(|it| it.remove("description")) {
                parameter["description"] = text;
            }
            parameter["schema"] = schema;
            operation.parameters.push(parameter);
        }
    }
}

impl<T: JsonSchema> Input for Payload<T> {
    fn describe(operation: &mut Operation<'_>) {
        let content = json!({ JSON: { "schema": operation.schemas.subschema_for::<T>() } });
        operation.body = Some(json!({ "required": true, "content": content }));
    }
}

impl<T: Input> Input for Result<T, Failure> {
    fn describe(operation: &mut Operation<'_>) {
        T::describe(operation);
    }
}

impl Input for Body {
    fn describe(operation: &mut Operation<'_>) {
        let content = json!({ "text/plain": { "schema": { "type": "string" } } });
        operation.body = Some(json!({ "description": "A TOML file.", "content": content }));
    }
}

impl<T: JsonSchema> Output for Json<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives_json::<T>();
    }
}

impl<T: Output> Output for Result<T, Failure> {
    fn describe(operation: &mut Operation<'_>) {
        T::describe(operation);
    }
}

impl Output for &'static str {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives_text("text/plain");
    }
}

pub(super) async fn show() -> Json<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(document);
    Json(&DOCUMENT)
}

fn document() -> Value {
    let settings = SchemaSettings::draft2020_12();
    let settings = settings.with(|it| it.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    for route in routes::all() {
        paths[route.path][route.method.to_ascii_lowercase()] = describe(&route, &mut schemas);
    }
    let login = |scheme| json!({ "type": "http", "scheme": scheme });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Tierlog", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "security": [{}, { "password": [] }, { "token": [] }],
        "components": {
            "schemas": schemas.take_definitions(true),
            "securitySchemes": { "password": login("basic"), "token": login("bearer") },
        },
    })
}

fn describe(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let names = route.path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
    let in_path = |name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } });
    let error = json!({ JSON: { "schema": schemas.subschema_for::<ErrorBody>() } });
    let (parameters, content) = (names.map(in_path).collect(), BTreeMap::new());
    let mut operation = Operation { schemas, parameters, body: None, content };
    (route.describe)(&mut operation);

    let words = route.path.split(|it: char| !it.is_alphanumeric());
    let words = Vec::from_iter(words.filter(|word| !["", "v1"].contains(word)));
    let mut description = json!({
        "operationId": format!("{}_{}", route.method.to_ascii_lowercase(), words.join("_")),
        "tags": words.get(..1),
        "summary": route.summary,
        "description": format!("The caller needs: {}.", route.need),
        "parameters": operation.parameters,
        "responses": {
            "2XX": { "description": "Success", "content": operation.content },
            "default": { "description": "Failure", "content": error },
        },
    });
    if let Some(body) = operation.body {
        description["requestBody"] = body;
    }
    if let Need::Nothing = route.need {
        description["security"] = json!([]);
    }
    description
}
