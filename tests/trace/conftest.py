import pytest

from tests.trace.support import writer_of_format_3


@pytest.fixture(params=[4, pytest.param(3, marks=pytest.mark.exhaustive)], ids="format{}".format)
def version(request, lab):
    """The lab's agent writes this format: it is today's lesson, or that of an earlier release."""
    if request.param == 3:
        lab.file.write_text(writer_of_format_3(lab.lesson), "utf-8")
    return request.param
