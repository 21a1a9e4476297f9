import sys

print(len("a\nb"))
print(r"\d+")
print("x", end="")
print('{"id":1}')
print("naïve café 東京 🙂", "\x1b[0m", sep="\t")
sys.stdout.write("written\n")
sys.stdout.flush()
sys.stdout.buffer.write(b"bytes\n")
print(f"{1234567.891:,.2f} {2**100} {0.1 + 0.2} {1e22} {-0.0}")
