"""PUBLISH: a prepared file's messages in short transactions, each with the file's progress."""

from collections.abc import AsyncIterator
from contextlib import aclosing, closing

from msgspec.structs import replace

from jsondrop.ingest.prepare.prepared import Prepared
from jsondrop.ingest.publish.commits import Commits, Unpublished
from jsondrop.ingest.publish.dead_letters import dead_letters
from jsondrop.ingest.publish.revision import has_same_counts, id_shift, is_cut_short, revised
from jsondrop.ingest.publish.side_files import has_side_files, remove_side_files, store_side_files
from jsondrop.ingest.task import FileTask
from jsondrop.ingest.topics import FeedTopics, messages_held
from jsondrop.ledger import Job, Published, Publishing
from jsondrop.model import LAST_RECORD, Checksum, MessageBatch
from jsondrop.observe import note_receipt


async def publish(
    task: FileTask, state: Unpublished, job: Job, prepared: Prepared, topics: FeedTopics
) -> Published:
    """Goes on after the job's last committed message, and ends with its receipt committed."""
    task.enter("publishing", job.receipt.messages_published, job.committed)
    with closing(Commits(task, state, job, topics, prepared.feed.dead_letter_topic)) as out:
        published = await _publish(out, prepared)
    receipt = published.job.receipt
    note_receipt(receipt, prepared.tally.bad_by_code if receipt.records_bad else {})
    return published


async def _publish(out: Commits, prepared: Prepared) -> Published:
    task, job, feed = out.task, out.job, prepared.feed
    if job.receipt.topics and not job.committed and not has_same_counts(job.receipt, prepared.tally):
        await remove_side_files(task, job, feed.settings)
        out.job = revised(job, prepared.tally, feed.settings, same_start=True)
    # 1. All messages but the last transaction's.
    if out.job.receipt.messages_published and not is_cut_short(out.job.receipt):
        await out.fix_verdict()
        if spooled := prepared.batches:
            await out.add_spooled(spooled)
        else:
            await _add_messages(out, prepared)
    # 2. The side files. They need the spool, which a crash after the last transaction would lose.
    if not out.job.file.destination or task.context.source.keeps:
        out.job = await task.context.after.place(out.job)
    if has_side_files(out.job, feed.settings):
        # The names are committed first, so that a successor writes to the same ones.
        out.state = await task.move(out.state, Publishing(out.state.history, out.job))
        await store_side_files(task, out.job, prepared)
    # 3. The dead letters.
    if (dead := feed.dead_letter_topic) and out.job.receipt.records_bad:
        await out.fix_verdict()
        async with aclosing(dead_letters(prepared, out.job.receipt, out.topics[dead])) as letters:
            async for batch in letters:
                await out.add(batch)
    # 4. The last of them all, with the receipt.
    return await out.finish()


async def _add_messages(out: Commits, prepared: Prepared) -> None:
    """Those that are not committed yet."""
    if messages_held(out.job, prepared.feed) < out.job.committed:
        await _send_lost_messages(out, prepared)
    async with aclosing(prepared.messages()) as batches:
        job, rest, shift = await _skip_committed(out.task, out.job, prepared, batches)
        out.go_on_from(job)
        for batch in rest:
            await out.add(batch)
        while not is_cut_short(out.job.receipt) and (more := await anext(batches, None)):
            await out.add(more.renumbered(shift))
    await out.settle()


async def _send_lost_messages(out: Commits, prepared: Prepared) -> None:
    """Of the committed messages, those that went with a deleted topic. Each topic's count says which."""
    left, held = out.job.committed, {name: topic.messages for name, topic in out.job.receipt.topics.items()}
    async with aclosing(prepared.messages()) as batches:
        while left > 0 and (batch := await anext(batches, None)):
            lost = []
            for at, topic in enumerate((batch.topics or [])[:left]):
                held[topic] = held.get(topic, 0) - 1
                lost += [at] if held[topic] < 0 else []
            if lost:
                await out.send_again(batch.only(lost))
            left -= batch.count


async def _skip_committed(
    task: FileTask, job: Job, prepared: Prepared, batches: AsyncIterator[MessageBatch]
) -> tuple[Job, list[MessageBatch], int]:
    """Checks today's first messages. Gives the job, a batch's rest and the ids' shift."""
    if not (left := job.committed):
        return job, [], 0
    checksum, rest, shift = Checksum(0, {}), [], 0
    async for batch in batches:
        checksum = checksum.extended(batch.sliced(0, left))
        if left <= batch.count:
            shift = id_shift(job, prepared.tally, batch.record_of(left - 1))
            checksum.columns[LAST_RECORD] += shift
            rest = [batch.sliced(left).renumbered(shift)] if left < batch.count else []
            break
        left -= batch.count
    same_start = checksum.matches(Checksum(job.checksum, job.checksums))
    if not (same_start and has_same_counts(job.receipt, prepared.tally)):
        feed = prepared.feed.settings
        await remove_side_files(task, job, feed)
        job = revised(job, prepared.tally, feed, same_start=same_start)
    job = replace(job, checksum=checksum.lines, checksums=checksum.columns)
    return job, [] if is_cut_short(job.receipt) else rest, shift
