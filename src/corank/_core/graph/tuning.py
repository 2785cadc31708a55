"""Every constant of the structure. `benchmarks/truth.py` shows what a change to one does.

Those that decide an answer were chosen on the sets that this benchmark lists as tuned on.
"""


# --- Borders ---

# Neighbours of each point in the graph. Chance never leaves a hole so wide in a thin curve.
NEIGHBOURS = 30
# The fewest points of an island, a population or any other group that is judged.
SMALLEST = 8
# Steps of the random walk that orders a group by its nearness to a border. A longer one reaches
# forks and clouds far along a path, whose width says nothing about this border.
WALK_STEPS = 5
# A point is a stray if its group has under this share of the links that it has of most members.
STRAY_BELOW = 0.25
# The connectivity of a gap, and that of continuous data. Touching lineages of cells stay under the
# first, and the thinnest place that chance leaves in a curve of 1,500 points is near the second.
CLOSED_BELOW = 0.2
OPEN_FROM = 0.3
# In a valley, the density is under this share of that on both sides. Two equal Gaussians have such
# a valley from four deviations apart.
VALLEY_BELOW = 0.4
# The effect size from which two groups differ. Two halves of a uniform segment have 3.46.
DISTINCT_FROM = 3.4
# A cut through one cloud has at most so much more than the same cut through a Gaussian: halfway
# from its 2.65 to the 3.46 of a segment.
ABOVE_A_CLOUD = 0.4
# Folds in which the effect size is measured, each on the direction that the others give.
FOLDS = 5
# The area under the ROC curve from which one number alone tells two groups apart. Two Gaussians
# have it at that effect size.
ALONE_FROM = 0.99

# --- Maps ---

# A gap between islands is so many times as wide as the 8 nearest reach on both of its sides,
WIDER = 2.0
# or, on a map that is shattered into beads, so many times as wide as the 3 nearest reach.
WIDER_THAN_BEADS = 3.5
# The share of a map's width below which nobody sees a gap.
FINEST = 0.004
# The share from which a part counts: of a point's neighbours, of a group's points, or of all.
SOME = 0.25
# The share of a group that lies among another in an overlap.
MIXED = 0.4
# The share of a group that is nearly all of it.
MOST = 0.75
# Regions into which the data is cut, to see which of them touch on the map.
REGIONS = 40
# A map is shattered into specks if its nearest neighbours are, at the median, so many times nearer
# than on an even map. Default t-SNE and UMAP reach 1.1 at most, and perplexity 2 mostly passes 1.5.
BEADED_FROM = 1.15
# A point of such a map lies in a speck from this factor on, which a tenth of even points reach.
TIGHTER = 2
# A link is stretched if the map draws it so many times as long as the median link of its island.
LONGER = 3
# The fewest steps of the way round a tear. Within a flattened cloud, it takes two or three.
WAY_ROUND = 4

# --- Limits of the work ---

# All points of an exact run are tested up to this number. Else, at most `MOST_SAMPLED` are.
ALL_UP_TO = 100_000
MOST_SAMPLED = 30_000
# Fewer still are tested where the search for their neighbours would take longer than this.
SEARCH_SECONDS = 20
# Points of a group that are enough for its mean, its spread or its width.
ENOUGH = 500
# Wider data is described by so many coordinates.
MOST_AXES = 64
# Up to so many islands, every pair is judged. Among more, so many pairs are, at most.
ALL_PAIRS_UP_TO = 40
MOST_GAPS = 50_000

# the answers for a gap
REAL = "real"
FALSE = "false"
UNCLEAR = "unclear"
# with UNCLEAR, the relations
SEPARATE = "separate"
LINKED = "linked"
INDISTINCT = "indistinct"
FEW = 0.05  # a fault in a smaller share of the points does not decide the headline
MANY = 0.25  # with faults in so large a share of the points, a map is not to be trusted
