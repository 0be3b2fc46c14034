"""Looking up a quotation in the attachments."""

import pytest

from muffin_client.attachments import Attachment, join_task
from muffin_client.coordinator.work.material import Material
from muffin_client.coordinator.work.verification.citations import CitationVerifier


@pytest.mark.parametrize(
    ("source", "quotation", "is_supported"),
    [
        ("the next main-\ntenance is long-\nterm work", "the next maintenance is long-term work", True),
        ("The rent is due\n\n[Page 2]\non Monday.", "The rent is due on Monday", True),
        ("// The lock is held\n// by the caller.", "The lock is held by the caller", True),
        ("| Deposit | due<br>in May |", "Deposit due in May", True),
        ("    return -balance", "return balance", False),
        ("if is_open || is_empty:", "if is_open is_empty", False),
    ],
)
def test_layout_may_interrupt_a_quotation(source, quotation, is_supported):
    verifier = CitationVerifier(Material(join_task("Review.", [Attachment("a.txt", source)])))
    assert verifier.find_unsupported(f'It says "{quotation}".') == ([] if is_supported else [quotation])
