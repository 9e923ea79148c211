import numpy

import relight

classifier = relight.load("classifier.pt")
readings = numpy.array([[1, 2, 3, 4]], dtype=numpy.float32)

classifier.warm_up("forward", readings)
probabilities = classifier(readings)

print(*(f"{p:.3f}" for p in probabilities[0]))
print("interpreted calls:", classifier.statistics()["interpreted_calls"])
