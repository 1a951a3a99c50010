import pytest

from nodewake.connectors.checkpoints import Checkpoint, StateFolder, encode_state
from nodewake.models.errors import InputError


def test_two_jobs_cannot_share_a_state_folder(tmp_path):
    with StateFolder(tmp_path).locked(), pytest.raises(InputError, match="Another job"), StateFolder(tmp_path).locked():
        pass


@pytest.mark.parametrize(
    ("content", "message"), [(encode_state(Checkpoint())[:-3], "damaged"), (encode_state(Checkpoint(2)), "newer")]
)
def test_a_checkpoint_that_cannot_be_opened_is_left_as_it_is(tmp_path, content, message):
    folder = StateFolder(tmp_path)
    folder.file.write_bytes(content)
    with pytest.raises(InputError, match=message):
        folder.load()
    assert folder.file.read_bytes() == content
