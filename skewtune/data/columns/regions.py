"""The codes among which `NA` is Namibia or North America, and not a missing value."""

from collections.abc import Collection

_ISO_3166_ALPHA_2 = """
ad ae af ag ai al am ao aq ar as at au aw ax az ba bb bd be bf bg bh bi bj bl bm bn bo bq br bs bt
bv bw by bz ca cc cd cf cg ch ci ck cl cm cn co cr cu cv cw cx cy cz de dj dk dm do dz ec ee eg eh
er es et fi fj fk fm fo fr ga gb gd ge gf gg gh gi gl gm gn gp gq gr gs gt gu gw gy hk hm hn hr ht
hu id ie il im in io iq ir is it je jm jo jp ke kg kh ki km kn kp kr kw ky kz la lb lc li lk lr ls
lt lu lv ly ma mc md me mf mg mh mk ml mm mn mo mp mq mr ms mt mu mv mw mx my mz na nc ne nf ng ni
nl no np nr nu nz om pa pe pf pg ph pk pl pm pn pr ps pt pw py qa re ro rs ru rw sa sb sc sd se sg
sh si sj sk sl sm sn so sr ss st sv sx sy sz tc td tf tg th tj tk tl tm tn to tr tt tv tw tz ua ug
um us uy uz va vc ve vg vi vn vu wf ws ye yt za zm zw
"""
_REGIONS = frozenset({"eu", "oc", "emea", "apac", "apj", "latam", "mena", "anz"})
_CODES = _REGIONS | {*_ISO_3166_ALPHA_2.split(), "uk", "xk", "an"}
_MIN_CODE_SHARE = 0.8  # half of the US states' abbreviations are country codes too


def are_region_codes(names: Collection[str]) -> bool:
    """Return whether the case-folded `names` are codes of countries or of world regions."""
    if len(names) < 3 and _REGIONS.isdisjoint(names):  # `no` and `si`, or `am` and `pm`
        return False
    return sum(name in _CODES for name in names) >= _MIN_CODE_SHARE * len(names)
