"""Gene sets' names as words, for people to read. Tables and arguments keep the names themselves."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache


def _words(text: str) -> list[str]:
    return text.split()


# MSigDB's prefixes, and how each is written where it must tell two sets apart.
COLLECTIONS = {
    name.upper(): name
    for name in _words("Hallmark KEGG Reactome BioCarta PID WP GO GOBP GOCC GOMF HP")
}
# Other names abound in authors and genes, which no rule tells from words, so they keep their case.
IN_ENGLISH = COLLECTIONS.keys() - {"BIOCARTA", "PID"}
# What Enrichr appends to a name: a species with an accession, or an accession alone.
_with_accession = re.compile(
    r"(.+?)[ _](?:(?:Homo[ _]sapiens|Mus[ _]musculus)[ _](\S*\d|[hm][ _]\w+Pathway)"
    r"|\(?((?:hsa|mmu)\d{5}|R-[A-Z]{3}-\d+|WP\d+|GO:\d{7})\)?)"
).fullmatch
# A word in capitals of up to four letters is taken for a symbol, unless it is one of these.
SHORT_WORDS = _words(
    """
    acid acyl age aged air an and anti apex arm arms as at axis axon band base beta bile body bond
    bone born box bud by cap cell coat cold copy cord core cut cyst day days dead de diet dose down
    drug dual duct due ear edge egg end ends exit eye face fast fat fate feet fine flow flu flux
    foam foot for fork form free from gain gap gas gene germ gut hair half hand head heat heme high
    hip host hour in into ion ions iron its jaw lack late left lens life like limb line link lip
    lobe long loop loss low lung male mass mast mid mild milk mode mono neck new node non nose not
    novo null of old on one only onto open or oral out over pain pair part peak poor pore post pre
    pro pulp rate ray red ring risk rod role root salt self sex side sign site size skin slow soft
    stem step tail term the thin to toll tone tree tube two type unit up upon urea use via vivo vs
    wall wave weak week wide wild with year zinc zone
    acts are be best bind can cis coli cone cup does have hypo is key many may off plus pool rich
    rods sour take that them very zeta
    """
)
# A longer word is taken for English, unless it has a digit, has no vowel, or is one of these.
SPELLINGS = {word.upper(): word for word in SHORT_WORDS} | {
    word.upper(): word
    for word in _words(
        """
        mTOR mTORC1 mTORC2 p38 p53 p63 p73 p75 mRNA mRNAs tRNA rRNA miRNA ncRNA snRNA siRNA piRNA
        dsRNA cAMP cGMP CoA ATPase GTPase GTPases GPCRs MAPKs Wnt Notch Hedgehog Hippo Golgi Rho
        Th1 Th2 Th17 Treg Tregs Tconv IgA IgE IgG IgM NFKAPPAB NFKBIA NADPH PPARA PPARD PPARG VEGFA
        VEGFR PDGFRA PDGFRB IFNAR IFNGR CEBPA CEBPB CREBBP NMDAR AMPAR SNARE ESCRT FCERI
        FCGAMMA GABAA NANOG RHOBTB SREBP SREBF TRAIL RANKL PBMCs Alzheimer
        AURKA CENPA COPII DARPP DIABLO DSCAM GABAB IKBKB IKBKG MASTL MUTYH NAFLD NRAGE PORCN SPARC
        STING TIRAP VENTX
        Alzheimers Parkinson Parkinsons Huntington Huntingtons Fanconi
        """
    )
}
SPELLINGS["DN"] = "down"


def set_titles(names: Iterable[str]) -> list[str]:
    """Each set's name as words. Different names get different titles.

    Underscores become spaces, in a name that has none. Give all the names of a collection at once,
    since a title keeps its prefix or accession only where another set would have the same one.

    Examples
    --------
    >>> set_titles(["HALLMARK_TNFA_SIGNALING_VIA_NFKB", "Cell cycle", "STAT1"])
    ['TNFA signaling via NFKB', 'Cell cycle', 'STAT1']
    >>> set_titles(["KEGG_APOPTOSIS", "HALLMARK_APOPTOSIS"])
    ['Apoptosis (KEGG)', 'Apoptosis (Hallmark)']
    """
    names = list(names)
    choices = {name: _titles_of(name) for name in names}
    while True:
        uses = Counter(titles[0].casefold() for titles in choices.values())
        alike = {
            name: titles[1:]
            for name, titles in choices.items()
            if len(titles) > 1 and uses[titles[0].casefold()] > 1
        }
        if not alike:
            return [choices[name][0] for name in names]
        choices |= alike


@lru_cache(maxsize=50_000)
def _titles_of(name: str) -> tuple[str, ...]:
    """Ever more exact titles, of which the last is the name itself."""
    if found := _with_accession(name):
        title = _titles_of(found[1])[0]
        return title, f"{title} ({found[2] or found[3]})", name
    words = name.split("_")
    if len(words) == 1 or not all(words) or re.search(r"\s", name):
        return (name,)
    first, rest = words[0], " ".join(words[1:])
    if first in COLLECTIONS and not words[1].isdigit():
        title = _in_sentence_case(words[1:]) if first in IN_ENGLISH and rest.isupper() else rest
        return title, f"{title} ({COLLECTIONS[first]})", name
    if first.isdigit() and len(first) > 4:  # an accession number
        return rest, f"{rest} ({first})", name
    return " ".join(words), name


def _in_sentence_case(words: list[str]) -> str:
    first, *others = map(_spelled, words)
    return " ".join([first.capitalize() if first.isalpha() and first.islower() else first, *others])


def _spelled(word: str) -> str:
    if word in SPELLINGS:
        return SPELLINGS[word]
    is_english = len(word) > 4 and word.isalpha() and re.search("[AEIOUY]", word)
    return word.lower() if is_english else word
