"""The `model` section of a config. It loads no numpy unless it must look a name up."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from pipeline.fields import File, Number, OneOrMore, Positive, Section, Word, keyword

Variance = Annotated[Number, Field(ge=1e-8, le=1e4)]


class KernelTerm(Section):
    type: Word[str] = "matern32"
    variance: Variance | None = None
    length_scale_m: Annotated[Number, Field(ge=0.1, le=1e8)] | None = None

    @field_validator("type")
    @classmethod
    def _is_known(cls, name: str) -> str:
        from pipeline.gp.kernels import SHAPES

        return _one_of(name, SHAPES)


class Covariate(Section):
    """A built-in covariate's `name`, or a layer's `file`."""

    name: str | None = None
    file: File | None = None
    property: str | None = None
    reach_m: Positive = 150

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return {"file": value} if "." in value else {"name": keyword(value)}

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.file is None:
            from pipeline.demand.covariates import BUILT_IN

            _one_of(self.name, BUILT_IN)
        return self


class ModelSettings(Section):
    likelihood: Word[Literal["log-normal", "counts"]] = "log-normal"
    covariates: Annotated[OneOrMore[Covariate], Field(max_length=20)] = ()
    interactions: bool = False
    kernel: Annotated[OneOrMore[KernelTerm], Field(min_length=1, max_length=4)] = Field(
        default_factory=lambda: (KernelTerm(), KernelTerm())
    )
    noise: Variance | None = None
    prior_mean: Annotated[Number, Field(ge=-20, le=20)] | None = None
    fit: bool = True
    theta: tuple[Variance, Variance, Variance] | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.theta and self.model_dump(exclude={"theta"}, exclude_defaults=True):
            raise ValueError("theta fixes the whole model. Remove the other keys, or theta")
        if self.interactions and not self.covariates:
            raise ValueError("interactions needs covariates. List some, or remove it")
        given = [self.noise, *(v for t in self.kernel for v in (t.variance, t.length_scale_m))]
        if not self.fit and None in given:
            raise ValueError(
                "fit: false needs noise, and each kernel term's variance and length_scale_m"
            )
        return self

    @property
    def is_fitted(self) -> bool:
        return self.fit and not self.theta


def _one_of(name: str | None, known: Collection[str]) -> str:
    if name is None or name not in known:
        raise ValueError(f"{name!r} is not known. Choose from {', '.join(known)}")
    return name
