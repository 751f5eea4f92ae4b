from concurrent.futures import ThreadPoolExecutor

import pytest

from keras_pneumonia.store.versions import Staging


def test_writers_at_once_each_get_their_own_number(tmp_path):
    def publish(text):
        with Staging(tmp_path) as staging:
            (staging.path / "file").write_text(text)
            return staging.publish()

    texts = [str(i) for i in range(30)]
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(publish, texts))
    assert [(folder / "file").read_text() for folder in folders] == texts
    assert sorted(int(path.name) for path in tmp_path.iterdir()) == list(range(1, 31))


def test_a_failure_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match="full"), Staging(tmp_path) as staging:
        (staging.path / "half").write_text("")
        raise OSError("the disk is full")
    assert not list(tmp_path.iterdir())
