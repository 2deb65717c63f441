import pytest

np = pytest.importorskip("numpy")

from gen_tests.parity.results import read_numbers  # noqa: E402


def test_text_takes_any_layout(tmp_path):
    path = tmp_path / "result.csv"
    path.write_bytes(b"\xef\xbb\xbf# losses\r\n1, 2.5\t-3e-2\n\n4 # last\n")
    assert read_numbers(path).tolist() == [1, 2.5, -0.03, 4]


@pytest.mark.parametrize("dtype", ["float16", ">f8", "int64"])
def test_npy_is_flattened_row_by_row(tmp_path, dtype):
    np.save(tmp_path / "result.npy", np.asfortranarray([[1, 2], [3, 4]], dtype))
    assert read_numbers(tmp_path / "result.npy").tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.txt", b"", "holds no numbers"),
        ("r.txt", b"# nothing\n\n", "holds no numbers"),
        ("r.txt", b"1\n2 loss\n", "r.txt:2: 'loss' is not a number"),
        ("r.txt", b"\xff\x00", "r.txt:1: .* is not a number"),
        ("r.txt", b"1 nan 3", "value 1 is nan; 1 of 3 are not finite"),
        ("r.txt", b"1 2 -inf", "value 2 is -inf"),
        ("r.npy", b"", "not a .npy file"),
        ("r.npy", b"1 2 3 4 5 6 7 8", "not a .npy file"),
        ("r.npy", np.zeros((0, 3)), "holds no numbers"),
        ("r.npy", np.array([1j]), "complex128, not real numbers"),
        ("r.npy", np.array([None]), "not a .npy file of numbers"),
        ("r.npy", np.ones(2, np.uint16), "bits of bfloat16; save float32"),
    ],
)
def test_unusable_results_fail(tmp_path, name, content, message):
    path = tmp_path / name
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        np.save(path, content)
    with pytest.raises(AssertionError, match=message):
        read_numbers(path)


def test_a_cut_or_appended_npy_fails(tmp_path):
    path = tmp_path / "r.npy"
    np.save(path, np.ones(4))
    whole = path.read_bytes()
    for content, message in ((whole[:-3], "not a .npy file"), (whole * 2, "goes on after its first array")):
        path.write_bytes(content)
        with pytest.raises(AssertionError, match=message):
            read_numbers(path)
