"""Small files in the forms of HTK and Julius. A state is known by the first of its means."""


def gaussian(mean):
    return f'<MEAN> 2\n{mean} 0\n~v "unit"\n'


def hmm(name, states, transitions):
    own = "".join(f'<STATE> {k}\n~s "s{state}"\n' for k, state in enumerate(states, 2))
    return f'~h "{name}"\n<BEGINHMM>\n<NUMSTATES> {len(states) + 2}\n{own}{transitions}<ENDHMM>\n'


ONE, TWO = '~t "one"\n', '~t "two"\n'
TEE = "<TRANSP> 3\n0 0.7 0.3\n0 0.5 0.5\n0 0 0\n"
SKIPS = "<TRANSP> 6\n0 .9 .1 0 0 0\n0 .5 .3 .2 0 0\n0 0 .5 .5 0 0\n0 0 0 .5 .4 .1\n"
SKIPS += "0 0 0 0 .5 .5\n0 0 0 0 0 0\n"
BACKWARD = "<TRANSP> 4\n0 1 0 0\n0 0.6 0.4 0\n0 0.2 0.5 0.3\n0 0 0 0\n"
MACROS = (
    '~o\n<STREAMINFO> 1 2\n<VECSIZE> 2<NULLD><MFCC_0><DIAGC>\n~v "unit"\n<VARIANCE> 2\n1.0 4e0\n'
    f"{ONE}<TRANSP> 3\n0 1 0\n0 0.6 0.4\n0 0 0\n"
    f"{TWO}<TRANSP> 4\n0 1 0 0\n0 0.6 0.4 0\n0 0 0.7 0.3\n0 0 0 0\n"
    '~u "centre"\n<MEAN> 2\n9 1\n~m "shared"\n~u "centre"\n<Variance> 2\n2 2\n<GCONST> 5.06\n'
    + "".join(f'~s "s{k}"\n{gaussian(k)}' for k in range(1, 9))
    + '~s "s9"\n<NUMMIXES> 3\n<MIXTURE> 1 0.25\n~m "shared"\n<MIXTURE> 3 0.75\n'
    + gaussian(10)
)
HMMDEFS = (
    hmm("sil", [1, 2], BACKWARD)
    + hmm("sp", [2], TEE)
    + hmm("sil-a+b", [3, 4], TWO)
    + hmm("b-a+b", [5, 4], TWO)
    + hmm("b", [6, 7, 8, 9], SKIPS)
    + hmm("c", [8], ONE)
)
TREES = """QS 'L_b' { "b-*","c-*" }
QS 'R_c' { *+c }

a[2]
{
   0  'L_b'  "s3"  -1
  -1  'R_c'  "s5"  "s6"
}

a[3]
   "s4"
"""
MODEL = {
    "macros": MACROS,
    "hmmdefs": HMMDEFS,
    "tiedlist": "sil\nsp\nb\nc\nsil-a+b\nb-a+b\nsil-a+sil b-a+b\n",
    "trees": TREES,
    "config": "# coding\nSOURCERATE = 625\nHPARM: TARGETRATE = 100000.0\nTARGETKIND = MFCC_0\n",
    "dict": "SENT-END [] sil\nSENT-START [] sil\nAB [ab] a b sp\nAB [ab] a b sil\nC 0.5 c sp\n",
}
MLF = """#!MLF!#
"*/one.lab"
sil
ol\\303\\241
\\'em
.
"*/two.rec"
0 100 a -1.5 AB -9.0
100 200 b -2.5
200 300 c -1.0 "7"
///
0 300 other
.
"""
SLF = """VERSION=1.0
# sol, then mel or mesa
N=6 L=6
I=0 W=SENT-START
I=1 W=sol
I=2 W=mel
I=3 W=mesa
I=4 W=!NULL
I=5 W=SENT-END
J=0 S=0 E=1
J=1 S=1 E=2 l=-0.5
J=2 S=1 E=3 l=-1.0
J=3 S=2 E=4
J=4 S=3 E=4
J=5 S=4 E=5
"""
JCONF = """# models
-h "my models/hmmdefs" -hlist tied#list
-lmp 9.5
   -3
-b 1200 -iwcd1 best 4 -gprune safe -tmix 6
-b2 50
"""
