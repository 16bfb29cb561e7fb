"""`./dev generate`."""

from tests.generator.files import ROOT, generated

for path, text in generated():
    if path.read_text() != text:
        path.write_text(text)
        print(f"Wrote {path.relative_to(ROOT)}")
