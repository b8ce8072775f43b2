//! The findings of `check` as SARIF 2.1.0.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::features::guard::diff::Report;

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(reports: &[Report]) -> Value {
    let rule = |Report { id, title, body, .. }: &Report| json!({ "id": id, "shortDescription": { "text": title }, "fullDescription": { "text": body }, "help": { "text": body } });
    let by_id: BTreeMap<&str, &Report> = reports.iter().map(|report| (report.id.as_str(), report)).collect();
    let results = reports.iter().map(|report| {
        let uri = utf8_percent_encode(report.file.as_deref().unwrap_or_default(), ESCAPED_IN_PATHS).to_string();
        // GitHub shows no result that lacks a line.
        let location = json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": report.line.unwrap_or(1).max(1) } });
        // Square brackets in a message would start a link.
        let text = format!("{}: {}", report.title, report.message).replace('[', "\\[").replace(']', "\\]");
        json!({ "ruleId": report.id, "level": report.level, "message": { "text": text }, "locations": [{ "physicalLocation": location }] })
    });
    let driver = json!({ "name": "Pathrule", "version": env!("CARGO_PKG_VERSION"), "rules": by_id.into_values().map(rule).collect::<Vec<_>>() });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "results": results.collect::<Vec<_>>() }],
    })
}
