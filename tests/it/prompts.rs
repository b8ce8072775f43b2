//! Routing by the words and paths of a prompt, and `search`.

use serde_json::json;

use crate::support::*;

fn machine() -> Machine {
    let about = |name: &str, text: &str| {
        with(
            memory(name, "/"),
            json!({ "title": "Note", "body": format!("{text} <{}>", name.replace("n", "")) }),
        )
    };
    Machine::with(&[
        about("n1", "Call parse_invoice only on validated uploads."),
        about("n2", "Failed webhooks are retried with backoff."),
        about("n3", "Le modèle de données est figé."),
        about("n4", "請求書の消費税は切り捨てで計算する。"),
        about("n5", "数据库迁移必须可以回滚。"),
        about("n6", "ใบแจ้งหนี้ต้องมีเลขภาษี"),
        about("n7", "결제는 비동기로 처리한다."),
        with(memory("nowhere", "/"), json!({ "title": "Quarterly audit", "paths": [] })),
        rule("cents", "/billing"),
        rule("python", "**/*.py"),
        rule("javascript", "**/*.js"),
    ])
}

#[test]
fn a_prompt_finds_its_item_however_the_word_is_written() {
    let machine = machine();
    for (prompt, body) in [
        ("why does parseInvoice throw here?", "<1>"),
        ("how do we parse invoices", "<1>"),
        ("is a webhook worth retrying", "<2>"),
        ("changer le modele de donnees", "<3>"),
        ("消費税の計算を直してください", "<4>"),
        ("帮我写一个数据库迁移", "<5>"),
        ("แก้ใบแจ้งหนี้ให้หน่อย", "<6>"),
        ("결제를 고쳐줘", "<7>"),
        ("prepare the audit", "<nowhere>"),
    ] {
        let context = machine.agent().prompt(prompt).passed();
        has(&context, &[body]);
        assert_eq!(context.matches("\n## ").count(), 1, "{prompt}: {context}");
    }
}

#[test]
fn nothing_is_said_when_nothing_fits() {
    let machine = machine();
    for prompt in [
        "thanks, go on",
        "",
        "?!",
        "call me tomorrow",
        "write a poem about gardens and/or rain",
        "ありがとうございます",
        "merci de le faire",
    ] {
        machine.agent().prompt(prompt).silent();
    }
}

#[test]
fn a_named_path_counts_strongly() {
    let machine = machine();
    let full = format!("tidy {}/billing/invoice.py", machine.repo.display());
    for (folder, prompt) in [
        ("", "tidy `billing/invoice.py`."),
        ("", &full),
        ("billing", "tidy invoice.py"),
        ("web", "tidy billing/new.py"),
    ] {
        has(&machine.agent().at(folder).prompt(prompt).passed(), &["<cents>", "<python>"]);
    }
}

#[test]
fn any_prompt_is_text() {
    let machine = machine();
    for syntax in
        ["\"", "AND OR NOT", "NEAR(a b", "title:* ^", "'; DROP TABLE items; --", "\0%_\\", "{[(*)]}/../.."]
    {
        has(&machine.agent().prompt(&format!("{syntax} webhooks {syntax}")).passed(), &["<2>"]);
    }
}

#[test]
fn the_request_is_found_after_a_long_log() {
    let log = "DEBUG worker heartbeat fine\n".repeat(20_000);
    has(&machine().agent().prompt(&format!("{log}\nwhy are webhooks failing?")).passed(), &["<2>"]);
}

#[test]
fn search_takes_prefixes_and_kinds_and_follows_edits() {
    let machine = machine();
    assert_eq!(machine.listed(&["search", "webho"], "id"), ["n2"]);
    assert_eq!(machine.listed(&["search", "note", "billing", "--kind", "rule", "-n", "1"], "id"), ["cents"]);
    machine.ok(&["memory", "edit", "n2", "--body", "Queues drain nightly."]);
    assert_eq!(machine.listed(&["search", "webhooks"], "id"), [""; 0]);
    assert_eq!(machine.listed(&["search", "queue"], "id"), ["n2"]);
    machine.ok(&["memory", "delete", "n2"]);
    assert_eq!(machine.ok(&["search", "queue"]), "Nothing matches.\n");
}

#[test]
fn grammar_words_and_file_endings_are_no_evidence() {
    let pairs = [
        ("消費税は切り捨てで計算してください。", "ボタンの色を変更してください"),
        ("결제가 실패하면 세 번 재시도합니다.", "버튼 색을 바꿔야 합니다"),
        ("Una factura no se puede cambiar después de que se envía.", "que se puede hacer para el botón"),
        (
            "Eine Rechnung wird nach dem Versand nie geändert. Die Straße ist Pflicht.",
            "Kannst du die Tests nach dem Merge starten",
        ),
        (
            "Nous ne déployons pas le vendredi, pour que tout soit calme.",
            "peux-tu corriger le bouton pour que tout marche",
        ),
        ("Rounding is in tax.py.", "fix the bug in server.py"),
    ];
    let machine =
        Machine::with(&pairs.map(|(body, _)| json!({ "kind": "memory", "title": "Note", "body": body })));
    pairs.iter().for_each(|(_, prompt)| machine.agent().prompt(prompt).silent());
}
