"""
The layers of two transformers line up by depth
===============================================

Appendix B.8 of the GULP paper finds that the distance puts BERT's layers in their
order. Reduced size: two MiniLM models of 6 and 12 layers on 1,500 sentences of Python's
manual, in place of ten BERT models on 3,857 inputs. This needs ``transformers``, and
downloads about 220 MB from Hugging Face.

.. image:: /images/minilm_layers.png
"""

# %%
import re
from functools import partial
from pydoc_data.topics import topics

import numpy as np
from scipy.stats import spearmanr
from torch.utils.data import DataLoader
from transformers import AutoModel, AutoTokenizer

from sklearn_repsim import GULPDistance, chance_level, extract_activations
from sklearn_repsim.plot import DistanceMatrixDisplay

manual = " ".join(" ".join(topics.values()).split())
found = re.findall(r"[A-Z][a-z]* [^.=|]{20,200}\.(?= )", manual)
# Batches of like lengths need little padding.
sentences = sorted(list(dict.fromkeys(found))[:1500], key=len)


# %%
# Each layer gives a row for each sentence: the mean over its tokens, without padding.
def layers_of(name):
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenize = partial(tokenizer, padding=True, return_tensors="pt")
    loader = DataLoader(sentences, batch_size=50, collate_fn=tokenize)
    model, layers = AutoModel.from_pretrained(name), ["embeddings", "encoder.layer.*"]
    return extract_activations(model, loader, layers, pooling="token_mean")


small = layers_of("sentence-transformers/all-MiniLM-L6-v2")
large = layers_of("sentence-transformers/all-MiniLM-L12-v2")
display = DistanceMatrixDisplay.from_estimator(
    GULPDistance(), small, large, mark_nearest=True
)

# %%
display.ax_.set(ylabel="all-MiniLM-L6-v2", xlabel="all-MiniLM-L12-v2")
display.ax_.set_title("GULP at λ = 0.01, with each row's nearest layer outlined")
display.figure_.savefig("minilm_layers.png", dpi=100)

nearest = np.argmin(display.distances, axis=1)
order = spearmanr(range(len(small)), nearest).statistic
print("Paper: GULP orders the layers of transformers from input to output.")
print(f"Here, on {len(sentences):,} sentences, with the embeddings as layer 0:")
for i, (rows, j) in enumerate(zip(small.values(), nearest, strict=True)):
    chance = chance_level(GULPDistance(), rows, list(large.values())[j])
    print(
        f"  layer {i} of 6 is nearest to layer {j} of 12, at "
        f"{display.distances[i, j]:.2f} (shuffled rows: {chance:.2f})"
    )
print(f"The rank correlation of the two depths is {order:.2f}.")
