"""What the tests of the faster ways share."""

from collections import Counter

import pytest

from jsondrop.transform import names
from jsondrop.transform.batch import wary_picker, wide
from jsondrop.transform.batch.chain import Chain
from jsondrop.transform.batch.selection import ColumnSelector
from jsondrop.transform.fields.projection import Projection
from jsondrop.transform.layouts import name_check, template
from jsondrop.transform.layouts import step as layouts
from jsondrop.transform.layouts.clean_flattener import CleanFlattener
from jsondrop.transform.layouts.template import Template
from jsondrop.transform.names import CleanNames, FlattenNames
from jsondrop.transform.steps.exclude import Exclude
from jsondrop.transform.steps.mask import MaskValues
from jsondrop.transform.steps.parse_json import ParseJson
from jsondrop.transform.steps.where import Where


@pytest.fixture
def worked(monkeypatch):
    """Counts the faster ways that came to their end."""
    calls = Counter()

    def count(kind, name):
        def counted(*arguments, **options):
            result = original(*arguments, **options)
            calls[kind.__name__] += 1
            return result

        original = getattr(kind, name)
        monkeypatch.setattr(kind, name, counted)

    for kind in (Where, ParseJson, Exclude, MaskValues, Projection, FlattenNames, CleanNames, Chain):
        count(kind, "quickly")
    count(Template, "rows")
    count(CleanFlattener, "_rows_and_lines")
    count(ColumnSelector, "select")
    count(wide.WideOpener, "_row")
    for module in (layouts, wary_picker, wide, name_check):
        monkeypatch.setattr(module, "LEAST_BYTES", 0)
    monkeypatch.setattr(wide, "LEAST_MEMBERS", 5)
    monkeypatch.setattr(wide, "MEMBERS_FOR_A_READ_ONE", 0)
    monkeypatch.setattr(layouts, "SAMPLES", 2)
    monkeypatch.setattr(template, "LEAST_SLICE", 2)
    monkeypatch.setattr(names, "_FEW", 1)
    return calls
