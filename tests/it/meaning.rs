//! Ranking with meaning, and the real model. The first run downloads it into `target/tmp`.

use std::collections::HashMap;
use std::path::Path;

use pathrule::core::knowledge::{Content, ItemNum, Kind};
use pathrule::core::meaning::passages;
use pathrule::core::routing::postings::{self, Posting, PostingList};
use pathrule::core::routing::rank::{self, Corpus, Nearby, Term};
use pathrule::features::network;
use pathrule::features::semantic::model::Model;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::properties::{joined, seeded};
use crate::support::*;

fn with_real_model(items: &[Value]) -> Machine {
    let machine = Machine::with(items);
    let mut command = machine.command(&["semantic", "enable"]);
    let is_for_network = |name: &str| name == "HF_ENDPOINT" || network::is_setting(name);
    command.envs(std::env::vars().filter(|(name, _)| is_for_network(name)));
    run(command.env("HF_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("models")), "").ok();
    machine
}

#[test]
fn our_embeddings_match_those_of_sentence_transformers() {
    let status = with_real_model(&[]).json(&["semantic", "status"]);
    let model = Model::load(status["model"].as_str().unwrap(), Path::new(status["folder"].as_str().unwrap()))
        .unwrap();
    let references: Vec<Value> = include_str!("reference_embeddings.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(references.len() >= 4);
    for reference in references {
        let text = reference["text"].as_str().unwrap().repeat(reference["times"].as_u64().unwrap() as usize);
        let expected =
            reference["vector"].as_array().unwrap().iter().map(|value| value.as_f64().unwrap() as f32);
        let cosine: f32 = model.passage(&text).unwrap().iter().zip(expected).map(|(a, b)| a * b).sum();
        assert!(cosine >= 0.999, "{cosine} for {text:?}");
    }
}

#[test]
fn a_paraphrase_finds_its_item_even_after_a_long_log_and_chat_finds_nothing() {
    let note = |id, title, body| with(memory(id, "/"), json!({ "title": title, "body": body }));
    let machine = with_real_model(&[
        note("refunds", "Refunds", "Reimbursing a payment takes five business days."),
        note("thumbs", "Thumbnails", "Uploaded images are resized by a background worker."),
        note("locks", "Migrations", "Adding an index must not lock the table."),
    ]);
    let (request, log) =
        ("when does the customer get their money back?", "at frame 0x7ffe in libc.so.6\n".repeat(5_000));
    for prompt in [request.to_owned(), format!("{log}\n{request}")] {
        assert_eq!(
            machine
                .run(&["search", "--json", "-n", "1", &prompt[prompt.len().saturating_sub(100_000)..]], "")
                .json()["items"][0]["id"],
            "refunds"
        );
    }
    assert_eq!(machine.listed(&["explain", "--prompt", request], "id"), ["refunds"]);
    for chat in ["thanks, continue", "write a haiku about autumn", "no not that one"] {
        assert_eq!(machine.listed(&["explain", "--prompt", chat], "id"), [""; 0], "{chat}");
    }
}

#[test]
fn an_item_that_is_not_embedded_yet_ranks_by_its_words() {
    let (weights, _) = postings::weigh(&Content::new(Kind::Memory, "Zebra", "b"));
    let mut list = PostingList::default();
    list.push(&postings::encode(&[Posting { item: ItemNum(9), weight: weights["zebra"] }]));
    let terms = [Term { text: "zebra".to_owned(), list: Some(list) }];
    let best = |unembedded| {
        let nearby = Nearby { items: vec![(ItemNum(1), 0.5), (ItemNum(2), 0.4)], unembedded };
        rank::rank(Corpus { items: 9, length: 90 }, &terms, Some(&nearby), &HashMap::new(), None, 3).hits[0]
            .item
    };
    assert_eq!([best(vec![]), best(vec![ItemNum(9)])], [ItemNum(1), ItemNum(9)]);
}

#[test]
fn where_the_agent_has_been_working_breaks_a_tie() {
    let retries = |id, path| with(memory(id, path), json!({ "title": "Backoff", "body": format!("<{id}>") }));
    let machine = Machine::with(&[retries("paying", "/billing/jobs"), retries("loading", "/web/jobs")]);
    for (file, order) in
        [("billing/invoice.py", ["<paying>", "<loading>"]), ("web/app.tsx", ["<loading>", "<paying>"])]
    {
        let agent = machine.agent();
        agent.read(file).silent();
        in_order(&agent.prompt("add backoff").passed(), &order);
        agent.prompt("thanks, continue").silent();
    }
    assert!(machine.json(&["explain", "--prompt", "backoff", "--after", "web/app.tsx"])["items"][0]["scores"]["recent"].as_f64() > Some(0.0));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn passages_are_few_and_leave_out_no_line(body in joined(&["- a bullet of some length, é", "", "```", "1. step", "# Part", "plain words of prose, and more"], "\n", 200)) {
        let passages = passages::of(&Content::new(Kind::Memory, "T", &body));
        let parts = &passages[usize::from(passages.len() > 1)..];
        let lines = |text: &str| text.lines().filter(|line| !line.is_empty()).count();
        prop_assert!(parts.len() <= 16);
        prop_assert_eq!(parts.iter().map(|part| lines(part) - 1).sum::<usize>(), lines(&body));
    }
}

#[test]
fn the_index_finds_each_item_after_any_removals_and_replacements() {
    use pathrule::core::knowledge::WorkspaceNum;
    use pathrule::core::meaning::index::{Entry, Index, quantise};
    let axis = |at: usize| (0..64).map(|other| f32::from(u8::from(other == at))).collect::<Vec<_>>();
    let (mut index, mut present, mut random) = (Index::new(64), [false; 32], fastrand::Rng::with_seed(1));
    for _ in 0..300 {
        let (item, stays) = (random.usize(..32), random.bool());
        let vectors = quantise(&[axis(item), axis(item + 32), axis(item)][..1 + item % 2 * 2]).into();
        index.set(
            ItemNum(item as u32),
            stays.then_some(Entry { workspace: WorkspaceNum(1), kind: Kind::Rule, vectors }),
        );
        present[item] = stays;
        for (item, is_present) in present.into_iter().enumerate() {
            let found = index.nearest(&axis(item), WorkspaceNum(1), None, 1);
            assert_eq!(
                found.first().is_some_and(|(found, score)| found.0 == item as u32 && *score > 0.99),
                is_present
            );
        }
    }
}
