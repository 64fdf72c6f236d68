import numpy as np
import pytest

from uqseg.data.classes import Classes, find_classes
from uqseg.errors import UqsegError


def classes_of(*values, names=()):
    return find_classes([{"label_values": some, "label_path": "label.png"} for some in values], [], names, "fluid")


def test_classes_come_from_the_labels():
    assert classes_of([], [1]) == Classes(["fluid"], [1])
    assert classes_of([5], [2]) == Classes(["class_2", "class_5"], [2, 5])
    assert classes_of([1, 2], names="IRF,SRF") == Classes(["IRF", "SRF"], [1, 2])


def test_values_with_gaps_go_to_channels_and_back():
    classes, label = Classes(["a", "b"], [2, 5]), np.array([0, 5, 2], np.uint8)
    assert classes.to_channels(label, "label.png").tolist() == [0, 2, 1]
    assert classes.to_values(np.array([0, 2, 1])).tolist() == [0, 5, 2]


def test_white_is_the_one_class_of_a_binary_data_set_only():
    white = np.array([0, 255], np.uint8)
    assert classes_of([255], [1], []) == Classes(["fluid"], [1])
    assert classes_of([255]).to_channels(white, "label.png").tolist() == [0, 1]
    assert classes_of([128, 255], [255]).to_channels(white, "label.png").tolist() == [0, 2]


def test_refusals():
    with pytest.raises(UqsegError, match="Every training label is empty"):
        classes_of([], [])
    with pytest.raises(UqsegError, match="only the label value 255"):
        classes_of([1, 2], [255])
    with pytest.raises(UqsegError, match="need one name each"):
        classes_of([1, 2], names="IRF")
    with pytest.raises(UqsegError, match=r"label\.png holds the label value 3"):
        Classes(["fluid"], [1]).to_channels(np.array([3], np.uint8), "label.png")
