//! A bar for each day.

use askama::Template;
use jiff::civil::Date;

use super::Shown;

#[derive(Template)]
#[template(path = "chart.html", config = "src/askama.toml")]
pub struct Chart {
    title: &'static str,
    /// The class that gives the bars their colour.
    tone: &'static str,
    days: Vec<(Date, i64)>,
    /// The value at the top of the scale.
    top: i64,
}

impl Chart {
    pub fn new(title: &'static str, tone: &'static str, days: Vec<(Date, i64)>) -> Self {
        Self { title, tone, top: round_above(days.iter().map(|(_, value)| *value).max().unwrap_or(0)), days }
    }

    fn total(&self) -> i64 {
        self.days.iter().map(|(_, value)| value).sum()
    }

    /// In percent. A day with anything is never too low to see.
    fn height(&self, value: &i64) -> f64 {
        if *value > 0 { (*value as f64 * 100.0 / self.top as f64).max(1.5) } else { 0.0 }
    }
}

/// An even number with one digit that is not zero, so that its half reads well too.
fn round_above(value: i64) -> i64 {
    let unit = 10_i64.pow(value.max(1).ilog10());
    [1, 2, 4, 6, 8]
        .into_iter()
        .map(|digit| digit * unit)
        .find(|top| *top >= value.max(2))
        .unwrap_or(10 * unit)
}

#[test]
fn the_scale_holds_the_highest_day() {
    assert_eq!([0, 1, 2, 3, 9, 10, 11, 4_001].map(round_above), [2, 2, 2, 4, 10, 10, 20, 6_000]);
}
