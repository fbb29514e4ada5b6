"""The `model` section of a config."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from pipeline.config.fields import (
    File,
    Number,
    OneOrMore,
    OrFrame,
    Positive,
    Section,
    Word,
    as_file_section,
    keyword,
)

COVARIATES = ("capacity", "spacing", "subway", "borough", "residents")
Variance = Annotated[Number, Field(ge=1e-8, le=1e4)]


class KernelTerm(Section):
    type: Word[Literal["rbf", "matern12", "matern32", "matern52"]] = "matern32"
    variance: Variance | None = None
    length_scale_m: Annotated[Number, Field(ge=0.1, le=1e8)] | None = None


class Covariate(Section):
    """A built-in covariate's `name`, or a layer's `file`."""

    name: str | None = None
    file: OrFrame[File] | None = None
    property: str | None = None
    kind: Word[Literal["weight", "class"]] | None = None
    reach_m: Positive = 150

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, str) and "." not in value:
            return {"name": keyword(value)}
        return as_file_section(value)

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.file is None and self.name not in COVARIATES:
            raise ValueError(f"{self.name!r} is not known. Choose from {', '.join(COVARIATES)}")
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
