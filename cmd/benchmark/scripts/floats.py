def escapes(x: float, y: float) -> int:
    a = b = 0.0
    for i in range(60):
        a, b = a * a - b * b + x, 2 * a * b + y
        if a * a + b * b > 4:
            return i
    return 60


answer = sum(escapes(x / 70, y / 70) for x in range(-140, 70) for y in range(-70, 70))
