"""The English words that tell whether a stop ends a sentence, in lower case."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TITLES = _words("mr mrs ms dr prof st mt sgt capt vs")
RANKS = _words("lt col gen maj cpl pvt cmdr adm gov sen rep pres rev fr det insp supt mme messrs")
ALSO_NOUNS = _words("dr st col gen gov sen rep pres rev fr")
"""Titles and ranks that may be a sentence's last word: "Main St.", "one more rep"."""

ABBREVIATIONS = _words(
    """etc jr sr inc ltd co corp bros dept univ ave blvd rd hwy apt ft lb lbs oz tsp tbsp hr hrs
    approx cf feb apr aug sept oct nov dec
    a.m p.m d.c l.a n.y n.y.c t.v b.c a.d i.d o.k e.r b.a m.a m.d p.e"""
)
"""Others with a stop inside, such as "J.K.", are taken for initials."""
NEVER_LAST = _words("e.g i.e cf approx a.k.a")
BEFORE_NUMBERS = _words(
    "jan feb mar apr jun jul aug sep sept oct nov dec no vol ch fig p pp apt rm rt hwy ext"
)
BEFORE_LETTERS = _words("a an vitamin hepatitis rated plan letter grade")
"""After these, a letter is not an initial: "an A.", "vitamin C."."""

COUNTRIES = _words("u.s u.s.a u.k u.n e.u")
INSTITUTIONS = _words(
    """army navy air marine marines military coast forces government senate senator congress
    president embassy ambassador consulate department treasury supreme constitution capitol postal
    mint marshal marshals customs border citizen citizens citizenship history open olympic
    national security parliament secretary attorney census forest"""
)
AFTER_TIMES = _words(
    """monday tuesday wednesday thursday friday saturday sunday sharp
    eastern central pacific est edt cst cdt mst pst pdt gmt utc"""
)

PHRASE_STARTS = _words(
    "a the at by in around about before after until from since exactly nearly then but and so"
)
OPENERS = _words(
    """i he she it we they you the a an his her their my our your its this that these those there
    then when but and after before as at in on if while since because although however now
    finally luckily unfortunately suddenly eventually later soon once one everyone nobody what"""
)
CONTINUERS = _words("and or of to was is were are has had with for from until")
"""In text without capitals, these go on with the sentence after "p.m." or a quoted "!"."""

OBJECTS = _words("me him her us them was is")
SPEECH_VERBS = _words(
    """said says say asked asks ask replied replies answered answers responded shouted shouts
    yelled yells screamed screams cried cries called calls whispered whispers exclaimed exclaims
    muttered mutters murmured mumbled snapped snaps demanded demands added adds continued repeated
    insisted begged pleaded warned ordered commanded barked roared bellowed hissed growled
    shrieked squealed wailed sobbed gasped groaned moaned grumbled stammered stuttered blurted
    announced declared inquired enquired questioned wondered wonders thought thinks told tells
    protested retorted interrupted suggested offered urged explained cheered hollered screeched
    snarled whined teased agreed admitted remarked chirped echoed"""
)
