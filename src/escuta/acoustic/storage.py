"""An acoustic model as named arrays, and the checks that make them safe for kernels."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.model import SPN, AcousticModel
from escuta.acoustic.network import Layer, Network
from escuta.acoustic.tree import POSITION, Position, Tree
from escuta.arrays import are_offsets, within

_MIXTURE = [field.name for field in dataclasses.fields(Mixtures)]
_NETWORK = ("offsets", "centre", "spread", "log_prior", "scale")
_FURTHEST_OFFSET = 100


def mixture_arrays(mixtures: Mixtures, prefix: str) -> dict[str, np.ndarray]:
    return {prefix + name: getattr(mixtures, name) for name in _MIXTURE}


def acoustic_arrays(model: AcousticModel) -> dict[str, np.ndarray]:
    topology = {"lengths": model.lengths, "transitions": model.transitions}
    return topology | model.tree._asdict() | mixture_arrays(model.mixtures, "")


def network_arrays(network: Network) -> dict[str, np.ndarray]:
    arrays = {f"network {name}": np.atleast_1d(getattr(network, name)) for name in _NETWORK}
    for k, (weights, bias) in enumerate(network.layers):
        arrays |= {f"network {k} matrix": weights, f"network {k} bias": bias}
    return arrays


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} are not valid")


def read_mixtures(arrays: Mapping[str, np.ndarray], prefix: str) -> Mixtures:
    first = np.asarray(arrays[prefix + "first"], np.int32)
    weights, means, variances = (
        np.asarray(arrays[prefix + name], np.float32) for name in _MIXTURE[1:]
    )
    require(
        weights.ndim == 1 and are_offsets(first, len(weights)) and np.diff(first).all(),
        "the mixtures' sizes",
    )
    require(
        means.ndim == 2 and means.shape == variances.shape and len(means) == len(weights),
        "the Gaussians' shapes",
    )
    finite = all(np.isfinite(values).all() for values in (weights, means, variances))
    require(finite and weights.min() > 0 and variances.min() > 0, "the Gaussians")
    return Mixtures(first, weights, means, variances)


def read_network(arrays: Mapping[str, np.ndarray], mixtures: Mixtures) -> Network | None:
    own = {
        name.removeprefix("network "): np.array(array, np.float32)
        for name, array in arrays.items()
        if name.startswith("network ")
    }
    if not own:
        return None
    require(all(np.isfinite(array).all() for array in own.values()), "the network's numbers")
    offsets, centre, spread, log_prior, scale = (own.pop(name) for name in _NETWORK)
    require(
        offsets.ndim == 1 and np.abs(offsets).max() <= _FURTHEST_OFFSET, "the network's offsets"
    )
    require(
        centre.shape == spread.shape == mixtures.means.shape[1:] and spread.min() > 0,
        "the network's inputs",
    )
    layers = tuple(Layer(own[f"{k} matrix"], own[f"{k} bias"]) for k in range(len(own) // 2))
    size = (len(offsets) * len(centre),)
    for weights, bias in layers:
        require(bias.ndim == 1 and weights.shape == size + bias.shape, "the network's layers")
        size = bias.shape
    require(layers and size == log_prior.shape == (mixtures.states,), "the network's outputs")
    return Network(offsets.astype(np.int32), centre, spread, layers, log_prior, scale.item())


def read_acoustic(phones: tuple[str, ...], arrays: Mapping[str, np.ndarray]) -> AcousticModel:
    mixtures, count = read_mixtures(arrays, ""), len(phones)
    lengths, roots, nodes = (
        np.asarray(arrays[name], np.int32) for name in ("lengths", "roots", "nodes")
    )
    transitions, questions = (
        np.asarray(arrays["transitions"], float),
        np.asarray(arrays["questions"], bool),
    )
    require(count > SPN and len(set(phones)) == count, "the phones")
    require(
        roots.ndim == 2 and len(roots) == count and lengths.shape == (count,), "the trees' roots"
    )
    size = roots.shape[1] + 2
    require(
        within(lengths, 1, size - 1) and transitions.shape == (count, size, size), "the topologies"
    )
    require((transitions >= 0).all() and (transitions <= 1).all(), "the transitions")
    require(nodes.shape[1:] == (4,) and questions.ndim == 2, "the trees' nodes")
    require(not len(nodes) or questions.shape[1] >= max(count, len(Position)), "the questions")
    require(
        within(nodes[:, 0], 0, POSITION + 1) and within(nodes[:, 1], 0, len(questions)),
        "the questions",
    )
    links = nodes[:, 2:]
    require(
        all(within(own, -mixtures.states, len(nodes)) for own in (roots, links)), "the trees' links"
    )
    # A link that led back up would make a walk down the tree endless.
    require(((links < 0) | (links > np.arange(len(nodes))[:, None])).all(), "the trees' links")
    return AcousticModel(phones, lengths, transitions, Tree(roots, nodes, questions), mixtures)
