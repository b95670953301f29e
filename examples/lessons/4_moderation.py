"""
4. Moderation
=============

With three samples a group, a variance is a guess. Among thousands of sets, some guesses are far too
small by chance, and give huge t values. limma lets the sets teach each other about their noise.
"""

# %%
# Variances on four degrees of freedom
# ------------------------------------
# We simulate the scores of 3,000 sets directly, so that we know each true variance. As in real
# scores, larger sets vary less. The first 150 sets truly differ between the groups.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import cytepool as cp

random = np.random.default_rng(0)
names = pd.Index([f"set{number}" for number in range(3000)], name="gene_set")
sizes = pd.Series(np.geomspace(5, 300, 3000).round()[random.permutation(3000)], names)
true_variance = 0.5 / sizes * 20 / random.chisquare(20, 3000)
differs = pd.Series(np.arange(3000) < 150, names)

samples = pd.DataFrame({"group": list("aaabbb")})
standard = random.normal(size=(6, 3000)) + 3.5 * np.outer(samples["group"] == "b", differs)
scores = pd.DataFrame(standard, columns=names) * np.sqrt(true_variance)

design = cp.Design(samples, "~ group")
fit = cp.fit_linear_model(scores, design)
print((fit.residual_variance / true_variance).quantile([0.01, 0.5, 0.99]).round(2))

# %%
# One estimate in a hundred is less than a tenth of the truth.
#
# The prior
# ---------
# limma takes the true variances to scatter about a typical value s0², and says how tightly by a
# number of degrees of freedom d0. It estimates both from all sets. Each set's own s², on d degrees
# of freedom, then becomes a weighted mean, and its t gains d0 degrees of freedom:
#
#     moderated s² = (d0 s0² + d s²) / (d0 + d)
#
# One s0² for all sets fits badly here. Size makes the variances look scattered, so d0 comes out
# small and the prior has little say. With a trend on size it finds nearly the true d0 of 20. We
# start with limma as it is in R.

limma = cp.Limma(as_in_r=True)
results = {
    "no prior": limma.test(scores, design, prior=cp.NoPrior()),
    "constant": limma.test(scores, design),
    "trend": limma.test(scores, design, trend=np.log(sizes)),
}
print({name: round(result.prior["df"].item(), 1) for name, result in results.items()})


def draw(ax, result, title, marked=slice(0)):
    variances = result.variances.set_index("gene_set")
    ax.loglog(sizes, variances["residual_variance"], ".", color="0.8", ms=3, label="own")
    ax.loglog(sizes, variances["posterior_variance"], ".", ms=3, label="moderated")
    ax.loglog(sizes[marked], variances["posterior_variance"][marked], ".", color="C3", ms=4)
    ax.loglog(sizes.sort_values(), variances["prior_variance"][sizes.sort_values().index], "k")
    ax.set(title=title, xlabel="Genes in the set")


figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, layout="constrained")
draw(axes[0], results["constant"], "A constant prior")
draw(axes[1], results["trend"], "A trend on size")
axes[0].set_ylabel("Variance")
axes[0].legend(markerscale=3)

# %%
# What it buys
# ------------
# The true and the false discoveries, at a false discovery rate of 5%:


def discoveries(result):
    found = result.table().query("adjusted_p_value <= 0.05")["gene_set"]
    return {"true": differs[found].sum(), "false": (~differs[found]).sum()}


print(pd.DataFrame({name: discoveries(result) for name, result in results.items()}))

# %%
# Outliers
# --------
# Some sets really are far noisier than their peers: sex-linked genes, say, or stress from handling.
# We make 60 unchanged sets a hundred times as variable. They widen the prior, so d0 falls and every
# other set gains less. They are also shrunk towards a variance that is not theirs. The robust prior
# ignores the tails when it estimates d0, and gives outliers a smaller d0 of their own.

noisy = scores.copy()
noisy.iloc[:, -60:] *= 10
results = {
    "ordinary": limma.test(noisy, design, trend=np.log(sizes)),
    "robust": limma.test(noisy, design, trend=np.log(sizes), robust=True),
}
figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, layout="constrained")
for ax, (name, result) in zip(axes, results.items(), strict=True):
    draw(ax, result, f"The {name} prior: d0 = {result.prior['df'].item():.1f}", slice(-60, None))
axes[0].set_ylabel("Variance (outliers in red)")
print(pd.DataFrame({name: discoveries(result) for name, result in results.items()}))

# %%
# When the sets are not independent witnesses
# -------------------------------------------
# So far every set had noise of its own. Real sets share factors that act on a whole sample, such as
# its quality or its share of dividing cells. With few samples, such a factor can follow the groups
# by chance. It then leaves the residuals of all sets at once and enters all their effects. The
# prior sees small variances that agree, and trusts them.
#
# ``CappedPrior`` keeps s0², but lets the prior count for no more than d + 2 degrees of freedom.
# Here are 200 studies of two samples a group in which nothing differs:

few = cp.Design(pd.DataFrame({"group": list("aabb")}), "~ group")
priors = {
    "none": cp.NoPrior(),
    "R's": cp.ConstantPrior(),
    "capped": cp.CappedPrior(cp.ConstantPrior()),
}
smallest = []
for _ in range(200):
    shared = random.normal(size=(4, 2)) @ random.normal(size=(2, 200))
    null = pd.DataFrame(shared + 0.5 * random.normal(size=(4, 200)))
    estimates = cp.contrasts_fit(cp.fit_linear_model(null, few))
    tests = {name: cp.moderated_statistics(estimates, prior=own) for name, own in priors.items()}
    smallest.append({name: own.table()["adjusted_p_value"].min() for name, own in tests.items()})
print((pd.DataFrame(smallest) <= 0.05).mean().rename("Share of studies with a discovery"))

# %%
# The cap costs some power where the sets really are independent:

capped = cp.limma(scores, design, trend=sizes, prior=cp.CappedPrior(cp.SizePrior()))
print(pd.Series(discoveries(capped)))

# %%
# That prior, a capped line in the log of the size, is what ``cp.limma(scores, design)`` fits to
# real scores, and ``cp.plot_prior(result)`` draws it. :doc:`/guide/error-rates` measures it on real
# studies.
#
# Exercises
# ---------
# 1. Compute the moderated t of one set by hand, from ``result.variances``, and check it against the
#    table.
# 2. Under the constant prior, what share of the unchanged sets have p < 0.05 among the smallest
#    sets, and among the largest?
# 3. Use 20 samples a group and a smaller effect. How much does moderation still buy?
# 4. Give all sets of one size the same true variance. What is d0, and what does t become?
# 5. Find the null study with the smallest p-value under R's prior. How do its factors lie?
