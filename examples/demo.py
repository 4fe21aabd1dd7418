"""Print a coder's and a tagger's predictions: `python examples/demo.py CODER TAGGER`."""

import sys

from transformers import pipeline

NOTE = "Admitted with pneumonia. She has type 2 diabetes and high blood pressure. No fever."
TEXT = "患者患有2型糖尿病，长期服用二甲双胍。建议复查HbA1c。"

coder_directory, tagger_directory = sys.argv[1:]

print(f"\n{NOTE}")
for code in pipeline("text-classification", model=coder_directory, trust_remote_code=True)(NOTE):
    evidence = ", ".join(f"{span['text']!r} [{span['start']}:{span['end']}]" for span in code["evidence"])
    print(f"  {code['label']:8}{code['score']:.2f}  {code['description']}: {evidence}")

print(f"\n{TEXT}")
for entity in pipeline("token-classification", model=tagger_directory, trust_remote_code=True)(TEXT):
    print(f"  {entity['entity_group']:8}{entity['score']:.2f}  {entity['word']} [{entity['start']}:{entity['end']}]")
