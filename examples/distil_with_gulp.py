"""
Distil a small network with GULP as a loss
==========================================

A student with 12 hidden units has only 100 labelled digits. A teacher, which was
trained on 1,000, shows it activations on those images without their labels. Does
pulling the student's hidden layer towards the teacher's help it? The usual way, which
matches the teacher's probabilities, is the comparison.
"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from skorch import NeuralNetClassifier
from torch import nn

from sklearn_repsim import GULPDistance, GULPLoss, extract_activations

LAM, SEEDS, LABELLED = 1e-2, 5, 100


class Student(nn.Module):
    """Returns its hidden layer beside its logits, of which skorch takes the first."""

    def __init__(self):
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(64, 12), nn.Tanh())
        self.head = nn.Linear(12, 10)

    def forward(self, X, **from_teacher):
        """The logits and the hidden layer."""
        hidden = self.hidden(X)
        return self.head(hidden), hidden


class DistillingNet(NeuralNetClassifier):
    """Adds a term for the teacher's activations or probabilities, if X holds them."""

    def get_loss(self, y_pred, y_true, X=None, training=False):
        """The cross-entropy on the labelled rows, plus what the teacher asks."""
        logits, hidden = y_pred
        loss = super().get_loss(logits, y_true, X, training)
        if "activations" in X:
            loss = loss + GULPLoss(LAM)(hidden, X["activations"])
        if "probabilities" in X:
            loss = loss + nn.functional.cross_entropy(logits, X["probabilities"])
        return loss


# %%
# Train the teacher. A label of -100 is one that torch's loss passes over.
pixels, digit = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(
    np.float32(pixels / 16), digit, train_size=1000, stratify=digit, random_state=0
)
teacher = MLPClassifier((256, 128), tol=1e-3, random_state=0).fit(X, y)
print(f"The teacher's accuracy is {teacher.score(X_test, y_test):.1%}.\n")
few_labels = np.where(np.arange(len(y)) < LABELLED, y, -100)
activations = {"activations": extract_activations(teacher, X)["hidden_1"]}
probabilities = {"probabilities": teacher.predict_proba(X)}
to_teacher = GULPDistance(LAM).fit(extract_activations(teacher, X_test)["hidden_1"])

# %%
# Train students from the same starting weights in four ways.
lessons = {
    "labels alone": {},
    "+ GULP": activations,
    "+ probabilities": probabilities,
    "+ both": activations | probabilities,
}
print(f"{'':16}test accuracy   GULP to the teacher (means of {SEEDS} seeds)")
for name, lesson in lessons.items():
    accuracies, distances = [], []
    for seed in range(SEEDS):
        torch.manual_seed(seed)
        net = DistillingNet(
            Student,
            criterion=nn.CrossEntropyLoss,
            optimizer=torch.optim.Adam,
            lr=0.02,
            max_epochs=50,
            batch_size=250,
            iterator_train__shuffle=True,
            train_split=None,
            verbose=0,
        ).fit({"X": X} | lesson, few_labels)
        accuracies.append(np.mean(net.predict(X_test) == y_test))
        hidden = extract_activations(net, X_test, "hidden")["hidden"]
        distances.append(to_teacher.distance(hidden))
    mean, spread = np.mean(accuracies), np.std(accuracies, ddof=1)
    print(f"{name:16}{mean:6.1%} ± {spread:.1%} {np.mean(distances):8.2f}")
