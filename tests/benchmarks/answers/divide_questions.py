"""Print GSM8K questions as JSON Lines, with their facts divided into `documents` for `muffin-mcp eval`.

A question is kept only if every document has a number that the reference solution calculates with and
that appears nowhere else in the question, so that no agent can answer from one document.
"""

import argparse
import json
import re
from pathlib import Path

DOCUMENT_COUNT = 3
SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])(?<!Mr\.)(?<!Ms\.)(?<!Dr\.)(?<!Mrs\.)\s+(?=[A-Z])")
CALCULATION = re.compile(r"<<([^=>]*)=")


def find_numbers(text):
    return {float(number) for number in re.findall(r"\d*\.?\d+", text.replace(",", ""))}


def divide_question(row):
    """Return the row with consecutive sentences as documents, or None if one of them is not needed."""
    *facts, question = SENTENCE_BOUNDARY.split(row["question"].strip())
    documents = [
        " ".join(facts[index * len(facts) // DOCUMENT_COUNT : (index + 1) * len(facts) // DOCUMENT_COUNT])
        for index in range(DOCUMENT_COUNT)
    ]
    operands = find_numbers(" ".join(CALCULATION.findall(row["answer"])))
    for index, document in enumerate(documents):
        other_text = " ".join([question, *documents[:index], *documents[index + 1 :]])
        if not (find_numbers(document) & operands) - find_numbers(other_text):
            return None
    return {"question": question, "documents": documents, "answer": row["answer"].rpartition("#### ")[2]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gsm8k_path", type=Path)
    for line in parser.parse_args().gsm8k_path.read_text(encoding="utf-8").splitlines():
        if divided := divide_question(json.loads(line)):
            print(json.dumps(divided))
