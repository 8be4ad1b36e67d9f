"""The papers' own rows: EtriCA's tables 1 and 2, with BLEU times 100, and SHGN's table 2."""

COLUMNS = {
    "etrica": (
        *("ppl_published", "rouge1_published", "rouge2_published", "rougeL_published"),
        *("bleu1_published", "bleu2_published", "lr2_published", "distinct4_published"),
    ),
    "shgn": (
        *("bleu1_published", "bleu2_published", "bleu3_published", "bleu4_published"),
        *("rouge1", "rouge2", "rougeL_published"),
    ),
}
CORPORA = {"roc": "ROCStories", "wp": "WritingPrompts"}
PAPERS = {"etrica": "Tang et al. 2022", "shgn": "Wang et al. 2022"}
TEST_STORIES = {("etrica", "roc"): 4909, ("shgn", "roc"): 4081}
ROW_NAMES = {
    "etrica": '"w/o" rows are EtriCA without one part: "sen" is its sentence-similarity loss, '
    '"cm" the contextualising module that fuses the context into the events, "leading" the '
    'story\'s first sentence, and "events" the plan. The other quoted rows are the variants '
    "plan_and_write, gpt2, bart and hint.",
    "shgn": "SHGN is the paper's model. The other quoted rows are, in order, the variants seq2seq, "
    "transformer, hlstm, ie_msa, t_cvae, plan_and_write and mgcn_dp.",
}

# As text, to keep the papers' digits.
ROWS = {
    ("etrica", "roc"): {
        "Plan and Write": "6.22 22.82 2.65 15.90 29.7 15.0 0.297 0.773",
        "GPT-2": "10.02 29.85 6.45 20.58 34.7 20.1 0.528 0.675",
        "BART": "3.39 48.74 21.95 40.69 50.5 35.1 0.245 0.804",
        "HINT": "3.97 46.71 20.81 37.21 48.8 33.7 0.264 0.734",
        "EtriCA": "2.88 49.29 22.59 41.43 50.6 35.4 0.244 0.799",
        "EtriCA w/o sen": "3.33 49.18 22.39 41.09 51.2 35.9 0.286 0.794",
        "EtriCA w/o cm": "2.97 48.53 21.55 40.34 49.9 34.5 0.245 0.800",
        "EtriCA w/o leading": "3.24 42.55 17.21 35.90 45.0 28.7 0.260 0.795",
        "EtriCA w/o events": "4.50 24.51 2.70 16.86 31.1 15.6 0.245 0.792",
    },
    ("etrica", "wp"): {
        "Plan and Write": "16.47 23.49 1.74 12.17 25.9 8.6 0.443 0.834",
        "GPT-2": "49.48 18.59 2.18 10.38 13.0 5.1 0.760 0.684",
        "BART": "10.84 37.19 8.14 22.73 35.1 17.4 0.378 0.894",
        "HINT": "14.45 38.86 8.98 23.06 37.3 19.0 0.338 0.855",
        "EtriCA": "8.11 39.90 9.65 25.21 38.7 20.2 0.359 0.889",
        "EtriCA w/o sen": "9.88 39.88 9.37 24.86 38.5 19.9 0.343 0.900",
        "EtriCA w/o cm": "9.15 36.08 7.55 21.01 35.6 17.5 0.514 0.827",
        "EtriCA w/o leading": "9.37 35.46 7.22 20.69 35.7 17.2 0.517 0.892",
        "EtriCA w/o events": "12.77 23.77 1.89 12.26 26.3 8.9 0.412 0.850",
    },
    ("shgn", "roc"): {
        "Seq2Seq with attention": "18.5 5.9 - - - - -",
        "Transformer": "17.4 6.0 - - - - -",
        "HLSTM": "22.1 7.1 - - - - -",
        "IE+MSA": "24.3 7.8 3.9 2.1 17.5 2.9 20.8",
        "T-CVAE": "24.3 7.7 3.8 2.0 17.6 3.0 20.8",
        "Plan and Write": "24.4 8.4 4.1 2.3 18.1 3.3 21.4",
        "MGCN-DP": "24.5 8.7 - - 18.4 - -",
        "SHGN": "25.6 9.4 4.7 2.7 20.3 3.9 23.5",
    },
}
