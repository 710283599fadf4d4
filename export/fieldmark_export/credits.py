"""Where the shipped models' data and starting weights come from, and on what terms."""

from fieldmark.inference.manifest import Credit

PAN = Credit(
    name="PAN 2019 Bots and Gender Profiling",
    source="Rangel and Rosso, PAN at CLEF 2019",
    terms="Research use, on request from the organisers",
)
MINILM = Credit(
    name="Token embeddings", source="sentence-transformers/all-MiniLM-L6-v2", terms="Apache-2.0"
)
FIRST_NAMES = Credit(
    name="First names, 1930 to 2020",
    source="US Social Security Administration",
    terms="Public domain",
)
ROLE_ACCOUNTS = (
    Credit(
        name="CrowdFlower",
        source="CrowdFlower Data for Everyone, 2015, labelled by its crowd workers",
        terms="Free for community use; exact licence not verified",
    ),
    Credit(
        name="Liu-Ruths",
        source="Liu and Ruths 2013; re-crawl from orestisGian/twitter_gender_detection",
        terms="Not verified",
    ),
    Credit(
        name="Humanizr",
        source="McCorriston, Jurgens and Ruths, ICWSM 2015; re-crawl by Cetinkaya et al. 2022",
        terms="Re-crawl Apache-2.0; label terms not verified",
    ),
    Credit(
        name="Congress",
        source="Alex Litel's Tweets of Congress; gender from unitedstates/congress-legislators",
        terms="MIT; CC0",
    ),
)
PICTURES = (
    Credit(name="FairFace", source="Kärkkäinen and Joo 2021", terms="CC BY 4.0"),
    Credit(
        name="Portraits",
        source="UK Parliament, through mySociety; gender from the House of Commons Library",
        terms="Mostly CC BY 3.0",
    ),
    Credit(
        name="Logos",
        source="Gil Barbara's collection",
        terms="CC0; the marks belong to their owners",
    ),
    Credit(
        name="Other pictures",
        source="Caltech-101, TensorFlow flowers, Google Cartoon Set; Oxford-IIIT Pets; "
        "Grocery Store Dataset",
        terms="CC BY; CC BY-SA; MIT",
    ),
    Credit(name="ResNet-18 weights", source="timm/resnet18.a1_in1k", terms="Apache-2.0"),
)
BOT_REPOSITORY = Credit(
    name="Eight Bot Repository sets",
    source="Yang et al. 2019 and 2020; Gilani et al. 2017; Cresci et al. 2018",
    terms="Research use; Indiana University's own sets are reported as CC BY-NC-ND 4.0",
)
