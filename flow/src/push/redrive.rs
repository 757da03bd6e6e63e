//! Makes batches of dead letters look to the app as their records' did.

use super::dispatch::Outgoing;
use super::outcomes::Context;
use crate::backlog::Pending;
use crate::letters::LetterFilter;
use crate::protocol::Batch;
use crate::record::{Origin, Record};

/// Passes over the records that are not to be redriven, which then look like gaps in the log.
pub(super) fn only_selected(
    filter: Option<&LetterFilter>,
    mut next: impl FnMut(Option<i64>) -> Option<Record>,
) -> impl FnMut(Option<i64>) -> Option<Record> {
    move |mut seek| loop {
        let record = next(seek.take())?;
        if filter.is_none_or(|filter| filter.select(&record).is_ok()) {
            return Some(record);
        }
    }
}

/// Cuts a redrive's batch where its letters begin to differ. The rest goes next.
pub(super) fn cut(
    next: Outgoing,
    filter: Option<&LetterFilter>,
    cx: &mut Context<'_>,
) -> Option<Outgoing> {
    let letters = next.batch.records();
    let alike = filter.map(|filter| alike(letters, filter));
    let Some(alike) = alike.filter(|&alike| alike < letters.len()) else {
        return Some(next);
    };
    // Only one tenant's batch can have later parts.
    let kept = if next.batch.mixes_tenants() { 0 } else { alike };
    for letter in &letters[kept..] {
        cx.budget
            .withdraw(letter.partition(), letter.tenant_id(), cx.now);
    }
    let queue = cx.backlog.queue_mut(next.queue);
    if kept == 0 {
        queue.retry(next.batch, cx.now);
        return None;
    }
    let [batch, rest] = next.batch.split_after(kept);
    queue.retry(rest, cx.now);
    Some(Outgoing { batch, ..next })
}

/// How many of the first letters could have been in one batch of the live stage.
fn alike(letters: &[Pending], filter: &LetterFilter) -> usize {
    let kind = |letter: &Pending| {
        let origin = Origin::of(letter.record())?;
        let queue = filter.queue_of(&origin)?;
        let held_by = queue.hold.as_ref().and_then(|hold| hold.group_by.as_ref());
        let groups = [held_by, queue.group_by.as_ref()]
            .map(|by| letter.record().group_name(by).into_owned());
        Some((queue.batch_size, origin.topic.to_owned(), groups))
    };
    let first = letters.first().and_then(kind);
    let size = first.as_ref().map_or(1, |(size, ..)| size.get() as usize);
    (letters
        .iter()
        .take(size)
        .take_while(|letter| kind(letter) == first))
    .count()
}

/// Puts their records in place of letters that are alike.
pub(super) fn open(batch: &mut Batch, filter: &LetterFilter) {
    for (letter, _) in &mut batch.records {
        let Some(origin) = Origin::of(letter) else {
            continue;
        };
        if batch.redriven_from.is_none() {
            batch.redriven_from = Some(origin.topic.to_owned());
            let by = filter
                .queue_of(&origin)
                .and_then(|queue| match &queue.hold {
                    Some(hold) => Some(hold.group_by.as_ref()),
                    None => queue.group_by.as_ref().map(Some),
                });
            batch.group = by.map(|by| letter.group(by));
        }
        *letter = origin.record(letter);
    }
}
