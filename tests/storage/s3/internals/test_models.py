import re
from pathlib import Path

from botocore import xform_name
from botocore.loaders import Loader
from botocore.model import ServiceModel

from jsondrop import storage
from jsondrop.storage.s3.credentials import session_for


def test_a_session_gets_botocores_own_description_less_its_manual():
    ours = session_for(None).get_component("data_loader").load_service_model("sqs", "service-2")
    theirs = Loader().load_service_model("sqs", "service-2")
    assert ours["shapes"].keys() == theirs["shapes"].keys()
    operation = theirs["operations"]["ReceiveMessage"]
    assert operation["documentation"]
    assert ours["operations"]["ReceiveMessage"] == operation | {"documentation": ""}


def test_a_session_knows_the_endpoints_of_its_own_services_and_of_those_that_give_credentials():
    loader, stock = session_for(None).get_component("data_loader"), Loader()
    used = {
        stock.load_service_model(name, "service-2")["metadata"]["endpointPrefix"]
        for name in ("s3", "sqs", "sts", "sso", "sso-oidc", "signin")
    }
    theirs = stock.load_data("endpoints")
    for partition in theirs["partitions"]:
        partition["services"] = {name: each for name, each in partition["services"].items() if name in used}
    assert loader.load_data("endpoints") == theirs


def test_s3s_description_has_each_operation_that_the_source_names_with_all_its_shapes():
    ours = ServiceModel(session_for(None).get_component("data_loader").load_service_model("s3", "service-2"))
    theirs = ServiceModel(Loader().load_service_model("s3", "service-2"))
    source = "".join(path.read_text() for path in Path(storage.__file__).parent.rglob("*.py"))
    words = set(re.findall(r'[."](\w+)[("]', source))
    called = {name for name in theirs.operation_names if xform_name(name) in words}
    assert "UploadPartCopy" in called and called <= set(ours.operation_names) < set(theirs.operation_names)
    for name in ours.operation_names:
        mine, stock = ours.operation_model(name), theirs.operation_model(name)
        assert [shape.name for shape in mine.error_shapes] == [shape.name for shape in stock.error_shapes]
        assert outline(mine.input_shape) == outline(stock.input_shape)
        assert outline(mine.output_shape) == outline(stock.output_shape)


def outline(shape):
    parts = [getattr(shape, part, None) for part in ("member", "key", "value")]
    parts += getattr(shape, "members", {}).values()
    return shape and (shape.name, shape.serialization, [outline(part) for part in parts if part])
