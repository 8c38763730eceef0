import numpy as np
import pytest
from tilescribe.core.search.query_table import Cosines, QueryTable, to_int8

KEYS = ["wind", "farm", "wind_farm", "offshore_wind_farms", "of"]
TABLE = QueryTable(KEYS, *to_int8(np.eye(5)), Cosines(0.25, 0.75))


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("wind farms", ["wind_farm"]),
        ("offshore wind farm", ["offshore_wind_farms"]),
        ("farm of wind", ["wind", "farm"]),
    ],
)
def test_the_longest_phrase_is_looked_up_first(text, keys):
    assert [KEYS[row] for row in np.flatnonzero(TABLE.meaning(text.split()))] == keys


def test_the_cosines_survive_teaching_and_saving(tmp_path):
    TABLE.with_rows(["dam"], np.eye(5)[:1]).save(tmp_path / "table.npz")
    assert QueryTable.load(tmp_path / "table.npz").cosines == Cosines(0.25, 0.75)
