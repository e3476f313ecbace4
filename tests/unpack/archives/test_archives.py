"""Zip and tar: which members are read, and what rejects the file."""

import gzip
import io
import json
import struct
import subprocess
import sys
import tarfile
import zipfile
from contextlib import closing, suppress
from random import Random

import pytest
import yaml
from click.testing import CliRunner

from jsondrop.cli.commands.discover import command as discover
from jsondrop.config.feed.feed import Feed
from jsondrop.model.errors import BadFile, Unavailable
from jsondrop.pipeline import spool
from jsondrop.pipeline.spool import SpoolBudget
from jsondrop.unpack.unpacker import Unpacker
from tests.parser.harness import read
from tests.pipeline.harness import prepare
from tests.unpack.archives.makers import tarred, zipped

A, B, C = '{"id":1}', '{"id":"é"}', '{"id":3}'
NAMES = {"context": {"from": {"file": "member"}}}
BOTH = pytest.mark.parametrize("pack", [zipped, tarred])


def refusal(stored, **feed):
    with pytest.raises(BadFile) as caught:
        read(stored, **feed)
    assert caught.value.code == "archive"
    return caught.value


def names_in(result):
    return [json.loads(context["from"]) for context in result.contexts]


@BOTH
@pytest.mark.parametrize("chunk", [1, 1 << 20])
def test_each_member_has_its_own_shape_charset_and_lines_but_numbers_go_on(pack, chunk):
    members = {"z": f'[\n{A},{{"id":', "y": gzip.compress(B.encode("utf-16")), "x": "", "w": f"\n{C}"}
    result = read(pack(members), chunk=chunk)
    assert (result.records, result.numbers, result.read_to_end) == ([A, B, C], [1, 3, 4], False)
    assert [(bad.code, bad.member) for bad in result.bad] == [("truncated", "z")]
    assert [(origin.member, origin.line) for origin in result.origins] == [("z", 2), ("y", 1), ("w", 2)]


def test_a_wrapper_is_lone_only_if_no_member_has_another_record():
    assert read(zipped({"a": f'{{"rows":[{A}]}}', "b": C})).wrapped_root is None


def test_each_member_has_its_own_header():
    result = read(zipped({"a": '["a"]\n[1]', "b": "text", "c": '[["b"],[2]]'}), table="first_row")
    assert (result.records, result.numbers) == (['{"a":1}', '{"b":2}'], [1, 3])


@BOTH
def test_names_are_tidied_and_those_that_are_no_data_are_passed_over(pack):
    names = ["./a", "/b//c", "d\\e", "../f", "g/", "__MACOSX/h", "i/.j", "_SUCCESS", "k.tmp"]
    stored = pack({name: "" if name.endswith("/") else A for name in names})
    assert names_in(read(stored, **NAMES)) == ["a", "b/c", "d/e", "../f"]


@pytest.mark.parametrize(
    ("members", "taken"),
    [
        ("*.json", ["a.JSON"]),
        ("**/*.{json,txt}", ["a.JSON", "d/b.json", "c.txt"]),
        ("!d/**", ["a.JSON", "c.txt"]),
    ],
)
def test_members_takes_globs(members, taken):
    stored = zipped(dict.fromkeys(["a.JSON", "d/b.json", "c.txt"], A))
    assert names_in(read(stored, members=members, **NAMES)) == taken


@pytest.mark.parametrize(
    "content",
    [f"Records look like\n{A}\n{A}\n", "1,2\n3,4", '"a","b"\n"c","d"', b"\x89PNG\r\n", b"PAR1\x15\4"],
)
def test_a_member_that_is_not_json_is_one_bad_record(content):
    result = read(zipped({"other": content, "a.json": C}))
    assert (result.records, [(bad.record, bad.member) for bad in result.bad]) == ([C], [(1, "other")])
    assert "members" in result.bad[0].message


def test_a_member_that_is_named_as_json_recovers_as_a_file_does():
    assert read(zipped({"a.ndjson": f"oops\n{A}\n{C}"})).records == [A, C]


@BOTH
def test_what_rejects_either_kind(pack):
    assert "'d/a.json'" in refusal(pack({"d/a.json": A}), members="*.json").message
    assert "hidden" in refusal(pack({"_a.json": A})).message
    assert "max_members" in refusal(pack(dict.fromkeys("abc", A)), limits={"max_members": 2}).message
    assert read(pack({"d/": "", "a": A, "b": B}), limits={"max_members": 2}).count == 2
    for inner in (zipped({"a": A}), tarred({"a": A}, "w:gz"), b"7z\xbc\xaf\x27\x1c"):
        nested = refusal(pack({"a": A, "in": inner}))
        assert (nested.member, "nested" in nested.message) == ("in", True)
        assert read(pack({"a": A, "in": inner}), members="a").records == [A]


@BOTH
def test_a_cut_never_passes_for_a_whole_archive(pack):
    stored = pack({"a.json": A, "b.json": B})
    end = len(stored) if pack is zipped else 5 * 512
    for size in range(4 if pack is zipped else 265, end, 1 if pack is zipped else 8):
        assert "cut short" in refusal(stored[:size]).message
    assert "other bytes" in refusal(stored + b"more").message


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_no_changed_byte_of_a_zip_alters_or_drops_a_record(method):
    stored, rng = zipped({"a.json": A, "b.json": B}, method), Random(1)
    for at in range(4, len(stored)):
        with suppress(BadFile):
            result = read(stored[:at] + bytes([stored[at] ^ rng.randrange(1, 256)]) + stored[at + 1 :])
            assert result.records == [A, B], at


def test_joined_archives_lose_nothing():
    assert read(tarred({"a": A}) + tarred({"b": B})).records == [A, B]
    assert "joined" in refusal(zipped({"a": A}) + zipped({"b": C})).message


def test_a_damaged_tar_header_is_named():
    stored = tarred({"a": A, "b": B})
    assert "tar is damaged" in refusal(stored[:1024] + b"c" + stored[1025:]).message


@pytest.mark.parametrize("in_pax", [False, True])
def test_a_sparse_member_is_not_read_without_its_holes(in_pax):
    entry = tarfile.TarInfo("a.json")
    entry.size, entry.pax_headers = len(A), {"GNU.sparse.major": "1"} if in_pax else {}
    entry.type = tarfile.REGTYPE if in_pax else tarfile.GNUTYPE_SPARSE
    stored = entry.tobuf(tarfile.PAX_FORMAT if in_pax else tarfile.GNU_FORMAT) + A.encode().ljust(1536, b"\0")
    assert "sparse" in refusal(stored).message


def test_odd_but_sound_zips_are_read():
    assert read(zipped({})).count == 0
    assert read(zipped({"a": A}, comment=b"PK\5\6" + b"x" * 30)).records == [A]
    assert read(gzip.compress(zipped({"a": A}))).records == [A]


def test_an_office_document_is_named():
    assert "Office" in refusal(zipped({"[Content_Types].xml": "<a/>", "a.json": A})).message


def with_directory(stored, entries, count):
    """The zip's one entry, so many times, under a record that claims `count`."""
    start, end = stored.index(b"PK\1\2"), stored.index(b"PK\5\6")
    directory = stored[start:end] * entries
    end64 = struct.pack("<4sQ4x8xQQQQ", b"PK\6\6", 44, count, count, len(directory), start)
    locator = struct.pack("<4s4xQI", b"PK\6\7", start + len(directory), 1)
    return stored[:start] + directory + end64 + locator + b"PK\5\6" + bytes(4) + b"\xff" * 12 + bytes(2)


@pytest.mark.parametrize(
    ("entries", "count", "says"),
    [(2, 2, "overlap"), (1, 10**12, "max_members"), (11, 1, "max_members"), (1, 2, "does not hold")],
)
def test_a_hostile_directory_is_refused_before_any_record(entries, count, says):
    engine, *_ = prepare(with_directory(zipped({"a": A}), entries, count), limits={"max_members": 10})
    assert (engine.tally.fatal.code, engine.tally.read) == ("archive", 0)
    assert says in engine.tally.fatal.message


@pytest.mark.parametrize(("declared", "code"), [(1 << 31, "too_large"), (100, "archive")])
def test_a_bomb_is_refused_whatever_size_it_declares(declared, code):
    stored = bytearray(zipped({"a": (A + "\n") * 500_000}))
    struct.pack_into("<I", stored, stored.index(b"PK\1\2") + 24, declared)
    engine, *_ = prepare(bytes(stored))
    assert (engine.tally.fatal.code, engine.tally.read) == (code, 0)


def test_members_that_are_compressed_themselves_count_together():
    stored = zipped(dict.fromkeys("abc", gzip.compress(b" " * 400_000)))
    assert prepare(stored, limits={"max_file_bytes": 1_000_000})[0].tally.fatal.code == "too_large"


@pytest.mark.parametrize("cut", [0, 5])
def test_a_zip_gives_back_its_scratch_buffer(monkeypatch, cut):
    budget, stored = SpoolBudget(), zipped({"a": A})
    monkeypatch.setattr("tests.parser.harness.SpoolBudget", lambda: budget)
    with suppress(BadFile):
        read(stored[: len(stored) - cut])
    assert budget == SpoolBudget()


def test_convert_reads_a_pipe_and_names_the_member():
    command = (sys.executable, "-m", "jsondrop", "convert", "-")
    run = subprocess.run(command, input=zipped({"a": A, "b\x1b": "\n7"}), capture_output=True)
    assert (run.returncode, run.stdout) == (4, b"")
    assert run.stderr.startswith(b"-(b\\x1b):2:1: record 2: not_object")


def test_convert_reads_an_object(rig):
    rig.put("inbox/orders/a.zip", zipped({"a": A, "b": C}))
    assert rig.command("convert", f"s3://{rig.bucket}/inbox/orders/a.zip").stdout.split() == [A, C]


@BOTH
def test_discover_finds_the_root_and_leaves_out_what_is_not_json(pack, tmp_path):
    page = json.dumps({"rows": [{"id": number} for number in range(5)]}, indent=1)
    stored = pack({"read [me]!.txt": "Daily export " * 50, "a.json": page, "b.json": page})
    (tmp_path / "data").write_bytes(stored)
    result = CliRunner().invoke(discover, [str(tmp_path / "data")], catch_exceptions=False)
    feed = yaml.safe_load(result.stdout)["feeds"]["discovered"]
    tally = prepare(stored, **feed)[0].tally
    assert (result.exit_code, tally.messages, tally.bad) == (0, 10, 0)
    assert "members that are not JSON" in result.stderr


@pytest.mark.parametrize("is_size_known", [True, False])
def test_a_zip_waits_until_the_spool_has_room_for_it(monkeypatch, is_size_known):
    monkeypatch.setattr(spool, "MEMORY_TO_REWIND", 1000)
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("a.json", f"{A}\n" * 1000)
    stored = stream.getvalue()
    budget = spool.SpoolBudget(disk_left=len(stored))
    budget.disk_left -= 1

    def unpack():
        with closing(Unpacker(Feed(), lambda: budget.rewind_buffer(len(stored) * is_size_known))) as unpacker:
            for start in range(0, len(stored), 600):
                list(unpacker.feed(stored[start : start + 600]))
                assert budget.disk_left >= 0
            return b"".join(piece.text for piece in unpacker.finish())

    with pytest.raises(Unavailable, match=r"spool\.max_bytes"):
        unpack()
    budget.disk_left += 1
    assert unpack().count(b"\n") == 1000
