"""The fourth stage: which columns predict the outcome, and the features that they become."""

from features import FeatureMap, FeatureSpec
from features.controls.matrix import DISTANCE_COLUMNS, has_positions, has_redshift_depth
from starmass.catalog import Catalog
from starmass.catalog.columns.summary import build_covariate_notes
from starmass.errors import InputError
from starmass.pipeline.sample import Sample
from starmass.runtime.store import StageResult, stage
from starmass.settings.model import Settings


def run_design_stage(sample: StageResult[Sample], settings: Settings) -> StageResult[FeatureMap]:
    return _fit_features(sample, settings.only("design"))


@stage
def _fit_features(sample: Sample, settings: Settings) -> FeatureMap:
    covariates = (
        get_default_covariates(sample) if settings.covariates is None else settings.covariates
    )
    spatial = ["ra", "dec"] * has_positions(sample.table) + [*sample.table.filter(DISTANCE_COLUMNS)]
    if (
        not covariates
        and not spatial
        and (notes := build_covariate_notes(sample.catalog, covariates))
    ):
        raise InputError(notes[0])
    return FeatureMap.fit(
        sample.table, build_feature_spec(sample.catalog, covariates, spatial, settings)
    )


def build_feature_spec(
    catalog: Catalog, covariates: tuple[str, ...], spatial: list[str], settings: Settings
) -> FeatureSpec:
    """Describe splines of the covariates, plus the position and distances in `spatial`."""
    return FeatureSpec(
        covariates=tuple(
            name for name in catalog.predictors(covariates) if name not in DISTANCE_COLUMNS
        ),
        linear=tuple(name for name in DISTANCE_COLUMNS if name in spatial),
        position=("ra", "dec") if {"ra", "dec"} <= set(spatial) else None,
        bands=catalog.schema.bands,
        **{name: getattr(settings, name) for name in ("degree", "knots", "prune", "scale")},
    )


def get_default_covariates(sample: Sample) -> tuple[str, ...]:
    """Return the catalogue's proposal, less the redshift if the sample is a thin slice.

    There it does not predict the mass, and would put every galaxy beyond the slice out of range.
    """
    proposal = sample.catalog.covariates
    return (
        proposal
        if has_redshift_depth(sample.table)
        else tuple(c for c in proposal if c != "redshift")
    )


def list_covariate_choices(catalog: Catalog) -> list[str]:
    return [name for name in catalog.table if name not in ("id", catalog.schema.outcome.name)]
