"""Runs a model with sentence-transformers, which is its reference implementation.

    reference.py vectors MODEL < texts.json > vectors.json
    reference.py serve MODEL PORT

The first reads a list of texts, or an object with them as keys, and writes each one's vector.
The second is an OpenAI-compatible endpoint on loopback.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from sentence_transformers import SentenceTransformer

model = SentenceTransformer(sys.argv[2])


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        vectors = model.encode(request["input"]).tolist()
        data = [{"index": i, "embedding": vector} for i, vector in enumerate(vectors)]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())


def write_vectors(texts):
    lines = []
    for text, vector in zip(texts, model.encode(texts, normalize_embeddings=True), strict=True):
        rounded = [round(x, 4) for x in vector.tolist()]
        lines.append(json.dumps(text) + ": " + json.dumps(rounded, separators=(",", ":")))
    print("{\n" + ",\n".join(lines) + "\n}")


if sys.argv[1] == "serve":
    HTTPServer(("127.0.0.1", int(sys.argv[3])), Endpoint).serve_forever()
else:
    write_vectors(list(json.load(sys.stdin)))
