//! Owners and plans change on period boundaries, and never in the past.

use super::*;
use crate::terms::Claim;

fn prefix(text: &str) -> AccountChange {
    AccountChange { add_prefixes: [text.into()].into(), ..Default::default() }
}

fn on_plan(name: &str, from: Option<&str>) -> AccountChange {
    AccountChange { plan: Some(Some(name.into())), from: from.map(at), ..Default::default() }
}

#[test]
fn a_first_owner_takes_the_open_period_and_a_later_one_the_next() {
    let (mut terms, id) = (Terms::default(), TopicId::random());
    let set = |terms: &mut Terms, now, claim, name: Option<&str>| {
        terms.make(terms.claim(claim, name.map(account), None, calendar(now))).unwrap();
    };
    let own = Claim::Topic { id, name: "eu.shop.orders", is_new: false };
    set(&mut terms, "11-01T01:30", Claim::Rest, Some("house"));
    terms.put_account("11-01T02:30", "europe", prefix("eu.")).unwrap();
    terms.put_account("11-01T03:30", "shop", prefix("eu.shop")).unwrap();
    terms.put_account("11-01T03:40", "e", prefix("e")).unwrap();
    set(&mut terms, "11-01T04:10", own, Some("mistake"));
    set(&mut terms, "11-01T04:20", own, Some("orders"));
    set(&mut terms, "11-01T05:00", own, None);
    let give_up =
        AccountChange { remove_prefixes: ["eu.shop".into()].into(), ..Default::default() };
    terms.put_account("11-01T06:59", "shop", give_up).unwrap();

    let owner =
        |hour| terms.owner(id, "eu.shop.orders", november().start() + HOUR * hour).to_string();
    assert_eq!(
        (0..8).map(owner).collect::<Vec<_>>(),
        ["unassigned", "house", "house", "europe", "shop", "orders", "shop", "europe"]
    );
}

#[test]
fn a_first_price_may_reach_back_and_no_other() {
    let mut terms = Terms::default();
    assert_eq!(terms.put_plan("11-10T10:30", "floor = 1", None), Ok(at("11-01T00:00")));
    assert_eq!(
        terms.put_plan("11-10T10:40", "floor = 1", None),
        Ok(at("11-01T00:00")),
        "the same again"
    );
    assert_eq!(terms.put_plan("11-10T10:50", "floor = 2", None), Ok(at("11-10T11:00")));
    terms.put_plan("11-10T10:50", "name = 'euro'\ncurrency = 'EUR'", None).unwrap();

    let now = "11-10T12:30";
    let refusals = [
        (terms.put_plan(now, "floor = 3", Some("11-10T12:00")).map(drop), "would reprice the past"),
        (
            terms.put_plan(now, "floor = 3", Some("11-10T13:30")).map(drop),
            "not the start of one of the ledger's periods",
        ),
        (terms.put_plan(now, "currency = 'EUR'", None).map(drop), "another name"),
        (
            terms
                .put_plan(now, "stream.retained_gb_hours = { window = '90m', price = 1 }", None)
                .map(drop),
            "whole number",
        ),
        (
            terms.put_account(now, "acme", on_plan("euro", Some("11-01T00:00"))),
            "would reprice the past",
        ),
        (terms.put_account(now, "acme", on_plan("euro", None)), "both USD and EUR in 2026-11"),
        (terms.put_account(now, "acme", on_plan("gold", None)), "there is no plan"),
        (
            terms.put_account(
                now,
                "acme",
                AccountChange { from: Some(at("11-01T00:00")), ..prefix("a") },
            ),
            "only a first plan",
        ),
        (terms.put_account(now, "Unassigned", prefix("a")), "cannot be one"),
    ];
    for (outcome, cause) in refusals {
        assert!(
            outcome.clone().is_err_and(|refusal| refusal.0.contains(cause)),
            "{cause}: {outcome:?}"
        );
    }
    terms.put_account(now, "acme", on_plan("euro", Some("12-01T00:00"))).unwrap();

    let closed = Calendar { closed_through: november().start(), ..calendar(now) };
    let refusal =
        terms.apply_plan(plan("name = 'late'"), Some(at("10-01T00:00")), closed).unwrap_err();
    assert!(refusal.0.contains("closed month"), "{refusal}");
}

#[test]
fn a_plan_that_reaches_back_is_unknown_to_an_earlier_moment() {
    let mut terms = Terms::default();
    terms.put_plan("11-10T10:30", "", None).unwrap();
    let has_plan =
        |known| terms.as_known_at(at(known)).plan_of(&account("acme"), at("11-05T00:00")).is_some();
    assert_eq!(["11-10T10:29", "11-10T10:30"].map(has_plan), [false, true]);
}

#[test]
fn a_budget_warns_once_for_each_month_and_limit() {
    let mut terms = Terms::default();
    let mut warns = |budget: i64, month, forecast: i64| {
        let change = AccountChange { budget: Some(Some(budget.into())), ..Default::default() };
        terms.put_account("11-01T00:00", "acme", change).unwrap();
        let changed = terms.check_budget(&account("acme"), month, forecast.into());
        let count = changed.events.len();
        terms.make(changed).map(|()| count).unwrap()
    };
    let (this, next) = (november(), november().next());
    assert_eq!(
        [
            warns(10, this, 10),
            warns(10, this, 11),
            warns(10, this, 30),
            warns(20, this, 30),
            warns(20, next, 30)
        ],
        [0, 1, 0, 1, 1]
    );
}

#[test]
fn the_time_before_a_first_price_can_still_be_given_one() {
    let (mut terms, now) = (Terms::default(), "12-02T09:30");
    terms.put_plan(now, "name = 'gold'\nfloor = 2", None).unwrap();
    terms.put_account(now, "acme", on_plan("gold", None)).unwrap();
    terms.put_plan(now, "name = 'gold'\nfloor = 1", Some("11-01T00:00")).unwrap();
    terms.put_account(now, "acme", on_plan("gold", Some("11-10T00:00"))).unwrap();
    let floor = |time| Some(terms.plan_of(&account("acme"), at(time))?.floor);
    assert_eq!(
        ["11-09T23:00", "11-10T00:00", "12-01T00:00"].map(floor),
        [None, Some(1.into()), Some(2.into())]
    );
    assert_eq!(bill(&terms, &[], &[]).invoices[0].total.to_string(), "0.70");

    terms.put_plan(now, "", Some("11-05T00:00")).unwrap();
    for refused in [
        terms.put_plan(now, "name = 'gold'\nfloor = 3", Some("11-20T00:00")).map(drop),
        terms.put_account(now, "acme", on_plan("default", Some("11-20T00:00"))),
        terms.put_account(now, "acme", on_plan("gold", Some("11-01T00:00"))),
    ] {
        assert!(refused.unwrap_err().0.contains("would reprice the past"));
    }
}

#[test]
fn a_prefixs_future_cannot_take_it_from_its_present_owner() {
    let (mut terms, now) = (Terms::default(), "11-01T00:30");
    let from = |day| Some(november().start() + crate::text::DAY * day);
    let remove =
        |from| AccountChange { remove_prefixes: ["a.".into()].into(), from, ..Default::default() };
    terms.put_account(now, "old", prefix("a.")).unwrap();
    let accepted = (1..=20).filter(|&day| {
        let change = AccountChange { from: from(day), ..prefix("a.") };
        terms.put_account(now, ["even", "odd"][day as usize % 2], change).is_ok()
    });
    assert_eq!(accepted.count(), 8);

    terms.put_account(now, "even", remove(from(8))).unwrap();
    let owner = |terms: &Terms, time| terms.owner(TopicId::random(), "a.b", at(time)).to_string();
    assert_eq!(["11-01T01:00", "11-09T00:00"].map(|it| owner(&terms, it)), ["old", "unassigned"]);

    let mut terms = Terms::default();
    terms.put_account(now, "old", prefix("a.")).unwrap();
    terms.put_account(now, "new", AccountChange { from: from(9), ..prefix("a.") }).unwrap();
    assert!(terms.put_account(now, "new", remove(None)).unwrap_err().0.contains("has no prefix"));
    terms.put_account(now, "old", remove(None)).unwrap();
    assert_eq!(["11-01T01:00", "11-10T00:00"].map(|it| owner(&terms, it)), ["unassigned", "new"]);
}
