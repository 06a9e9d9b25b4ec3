"""Small dense factorizations, with rank decided in column order as R decides it."""

from dataclasses import dataclass

import numpy as np

from interaudit.support.arrays import Array, Columns, row_chunks, row_squares
from interaudit.support.parallel import each

ALIASED_NORM = 1e-7  # lm's tolerance
ALIASED_SQUARE = 1e-9  # the most that cross-products can resolve safely
WELL_SCALED = 1e3  # the variance inflation up to which they keep twelve digits
PANEL = 128


def lower_inverse(lower: Array) -> Array:
    """Invert lower-triangular (..., m, m) matrices by halves, so the work is matrix products."""
    size = lower.shape[-1]
    if size == 1:
        return np.asarray(1 / lower)
    if size <= 40:
        many = lower.size > 4 * size**3
        return _inverse_by_rows(lower) if many else np.linalg.inv(lower)
    half = size // 2
    inverse = np.zeros_like(lower)
    top = inverse[..., :half, :half] = lower_inverse(lower[..., :half, :half])
    bottom = inverse[..., half:, half:] = lower_inverse(lower[..., half:, half:])
    inverse[..., half:, :half] = -bottom @ (lower[..., half:, :half] @ top)
    return inverse


def _inverse_by_rows(lower: Array) -> Array:
    """Forward substitution on a whole batch at once, which spares LAPACK's cost per matrix."""
    inverse, diagonal = np.zeros_like(lower), 1 / np.einsum("...ii->...i", lower)
    np.einsum("...ii->...i", inverse)[...] = diagonal
    scaled = lower * -diagonal[..., None]
    for row in range(1, lower.shape[-1]):
        own = slice(row, row + 1)
        np.matmul(scaled[..., own, :row], inverse[..., :row, :row], out=inverse[..., own, :row])
    return inverse


def inverse_root(matrices: Array) -> tuple[Array, float]:
    """R with R Rᵀ the inverse of each (..., m, m) matrix, and their summed log determinant."""
    lower = np.sqrt(matrices) if matrices.shape[-1] == 1 else np.linalg.cholesky(matrices)
    log_determinant = 2 * float(np.log(np.diagonal(lower, axis1=-2, axis2=-1)).sum())
    return lower_inverse(lower).swapaxes(-1, -2), log_determinant


def by_cell(blocks: Array, values: Array, out: Array | None = None) -> Array:
    """(parts, cells, Q, Q) blocks times (parts, cells·Q, d) values."""
    out = np.empty(values.shape) if out is None else out
    if blocks.shape[-1] == 1:
        return np.multiply(blocks[..., 0], values, out=out)
    stacked = (*blocks.shape[:3], values.shape[-1])
    np.matmul(blocks, values.reshape(stacked), out=out.reshape(stacked))
    return out


def times_triangular(values: Array, upper: Array, reach: int) -> Array:
    """The product with (parts, m, m) matrices that have zeros from `reach` below the diagonal."""
    product = np.empty(values.shape)
    for start in range(0, values.shape[-1], PANEL):
        columns, rows = slice(start, start + PANEL), slice(start + PANEL + reach)
        np.matmul(values[..., rows], upper[:, rows, columns], out=product[..., columns])
    return product


def _full_rank_factor(gram: Array, sizes: Array) -> Array | None:
    try:
        lower = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return None
    return lower if (np.diag(lower) ** 2 > ALIASED_SQUARE * sizes).all() else None


def independent_columns(gram: Array, sizes: Array) -> Array:
    """Mark the columns that add something to those before them, relative to their squared sizes."""
    if _full_rank_factor(gram, sizes) is not None:
        return np.ones(len(gram), dtype=bool)
    return _independent_in_order(gram, sizes)


def _independent_in_order(gram: Array, sizes: Array) -> Array:
    floor = ALIASED_SQUARE * sizes
    kept, lower = np.zeros(len(gram), dtype=bool), np.zeros_like(gram)
    for j in range(len(gram)):
        column = gram[:, j] - lower[:, :j] @ lower[j, :j]
        if column[j] > floor[j]:
            kept[j], lower[:, j] = True, column / np.sqrt(column[j])
    return kept


def independent_root(gram: Array, sizes: Array) -> tuple[Array, Array, float]:
    """`inverse_root` of the independent columns, with zero rows for the others, and their marks."""
    if (lower := _full_rank_factor(gram, sizes)) is not None:
        log_determinant = 2 * float(np.log(np.diag(lower)).sum())
        return lower_inverse(lower).T, np.ones(len(gram), dtype=bool), log_determinant
    kept = _independent_in_order(gram, sizes)
    inner, log_determinant = inverse_root(gram[kept][:, kept])
    root = np.zeros((len(gram), inner.shape[1]))
    root[kept] = inner
    return root, kept, log_determinant


def symmetric_root(covariance: Array) -> Array:
    """A square root of a covariance matrix that may be singular and badly scaled."""
    spread = np.sqrt(np.diag(covariance).clip(0))
    divisor = np.where(spread > 0, spread, np.inf)
    values, vectors = np.linalg.eigh(covariance / divisor / divisor[:, None])
    return np.asarray(spread[:, None] * (vectors * np.sqrt(values.clip(0))) @ vectors.T)


@dataclass(frozen=True)
class Orthonormal:
    """columns = original[:, kept] @ to_original, with mean square one and no correlation."""

    columns: Array
    kept: Array
    to_original: Array


def _triangle(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _tall_triangle(matrix: Array) -> Array:
    """QR's triangle. Cross-products give it five times as fast, and well if no column is alike."""
    gram = Columns([matrix]).summed(lambda _, chunk: chunk.T @ chunk)
    if (lower := _full_rank_factor(gram, np.diag(gram))) is not None:
        inflations = row_squares(lower_inverse(lower).T) * np.diag(gram)
        if inflations.max() < WELL_SCALED:
            return np.asarray(lower.T)
    pieces = each(lambda chunk: _triangle(matrix[chunk]), row_chunks(*matrix.shape))
    return pieces[0] if len(pieces) == 1 else _triangle(np.vstack(pieces))


def orthonormalize(matrix: Array, counts: Array | None = None) -> Orthonormal:
    """Rebase columns by QR, so that cross-products lose nothing to units or centering.

    With `counts`, they are orthonormal over the observations that the rows stand for.
    """
    if counts is not None:
        basis = orthonormalize(np.sqrt(counts / counts.mean())[:, None] * matrix)
        return Orthonormal(matrix[:, basis.kept] @ basis.to_original, basis.kept, basis.to_original)
    rows, width = matrix.shape
    upper = _tall_triangle(matrix)
    norms = np.linalg.norm(upper, axis=0)
    # Judging against the spread, not the size, keeps products of variables far from zero.
    spread = np.sqrt(np.maximum(norms**2 - (np.ones(rows) @ matrix) ** 2 / rows, 0))
    floor = np.maximum(ALIASED_NORM * spread, 1e-13 * np.sqrt(rows) * norms)
    kept = np.ones(width, dtype=bool)
    if rows < width or (np.abs(np.diag(upper)) <= floor).any():
        found = np.zeros_like(upper)
        for j in range(width):
            left = upper[:, j] - found @ (found.T @ upper[:, j])
            left -= found @ (found.T @ left)
            kept[j] = (size := np.linalg.norm(left)) > floor[j]
            if kept[j]:
                found[:, j] = left / size
        upper, matrix = _triangle(upper[:, kept]), matrix[:, kept]
    upper = upper * np.sign(np.diag(upper))[:, None]
    to_original = np.linalg.inv(upper) * np.sqrt(rows)
    return Orthonormal(Columns([matrix]).times(to_original), kept, to_original)


def standardize(matrix: Array, counts: Array | None = None) -> Array:
    """Centered, uncorrelated columns of unit variance: the same span whatever the coding."""
    return orthonormalize(np.column_stack([np.ones(len(matrix)), matrix]), counts).columns[:, 1:]


def newton_step(gradient: Array, hessian: Array, reach: float) -> tuple[Array, Array]:
    """A descent step for (..., m) gradients, at most `reach` long, and the fall it predicts.

    A variance of zero is a stationary point, so negative curvature forces a real step.
    """
    curvature, directions = np.linalg.eigh(hessian)
    slope = (gradient[..., None, :] @ directions)[..., 0, :]
    length = np.abs(slope) / np.maximum(np.abs(curvature), 1e-9)
    length = np.where(curvature < -1e-5, np.maximum(length, reach / 5), length).clip(max=reach)
    fall = (np.abs(slope) * length - curvature * length**2 / 2).sum(axis=-1)
    return (directions @ np.where(slope > 0, -length, length)[..., None])[..., 0], fall


def secant_update(hessian: Array, step: Array, change: Array) -> Array:
    """The BFGS correction of a Hessian for the change in gradient seen over a step."""
    expected = hessian @ step
    if step @ change <= 0 or step @ expected <= 0:
        return hessian
    gained = np.outer(change, change) / (step @ change)
    return np.asarray(hessian + gained - np.outer(expected, expected) / (step @ expected))
