import pytest
from hypothesis import given
from hypothesis import strategies as st

from escuta import EscutaError
from escuta.text import language_tag, spelt_out, tokens, words

PORTUGUESE = {
    "R$ 2.500,00": "dois mil e quinhentos reais",
    "R$1,05": "um real e cinco centavos",
    "US$ 2 bilhões": "dois bilhões de dólares",
    "1º e 22ª": "primeiro e vigésima segunda",
    "3° lugar a 30°C": "terceiro lugar a trinta graus celsius",
    "2 horas, 2 dias, 201 mil pessoas": "duas horas dois dias duzentas e uma mil pessoas",
    "2h e 21h05": "duas horas e vinte e uma e cinco",
    "12,5%": "doze vírgula cinco por cento",
    "01/05/1998": "primeiro de maio de mil novecentos e noventa e oito",
    "a Sra. Ávila, no século XXI": "a senhora ávila no século vinte e um",
    "Disse-lhe: −3 km": "disse lhe menos três quilômetros",
    "eu [risos] fa- falei <ruído>": "eu <noise> <noise> falei <noise>",
}
ENGLISH = {
    "$1,200.50": "one thousand two hundred dollars and fifty cents",
    "£2.5 million": "two point five million pounds",
    "the 21st, 7%": "the twenty first seven percent",
    "March 3, 1905": "march third nineteen oh five",
    "2020-01-02": "january second twenty twenty",
    "3:05 p.m. or 9:00": "three oh five p m or nine o'clock",
    "<b>it</b>&nbsp;is 5 ℃": "it is five degrees celsius",
    "the 1990s": "the nineteen nineties",
    "Mr. Lee of St. Paul St.": "mister lee of saint paul street",
    "'It’s 3/4 well-known'": "it's three quarters well known",
}


@pytest.mark.parametrize(
    ("language", "text", "spoken"),
    [("pt-BR", *case) for case in PORTUGUESE.items()] + [("en", *case) for case in ENGLISH.items()],
)
def test_spoken_forms(language, text, spoken):
    assert words(text, (), language) == spoken.split()
    assert words(spelt_out(text, language)) == [
        word for word in spoken.split() if word != "<noise>"
    ]


def test_the_neutral_normaliser_keeps_every_script():
    assert words("<s> “Na\u0303o,\u00a0D’Ávila”—'ok'. </s>") == ["não", "d'ávila", "ok"]
    assert words("हिन्दी, Привет! İz 12 Mr.") == ["हिन्दी", "привет", "iz", "12", "mr"]
    assert words("E-mail, 'em, pé-de", {"e-mail", "'em"}) == ["e-mail", "'em", "pé", "de"]


def test_tokens_keep_what_was_written():
    written = [token.written for token in tokens("“Olá”, Sr. Zé-Ninguém: R$ 2,50.", (), "pt-BR")]
    assert written == ["Olá", "Sr.", "Zé-Ninguém", "R$ 2,50"]


def test_sentences_are_split():
    text = 'O Dr. J. Silva veio. Trouxe 1.500 pães etc. "Sim?" disse ela! Fim'
    assert [len(words(line)) for line in spelt_out(text, "pt").split("\n")] == [5, 6, 3, 1]


@given(st.text("019 .,:/-$R%ºhm[]<a٣²\n", max_size=40), st.sampled_from(["en", "pt", "sw"]))
def test_any_text_gives_plain_words(text, language):
    spoken = words(text, (), language)
    assert all(word and not any(map(str.isspace, word)) for word in spoken)
    assert language == "sw" or not set("".join(spoken)) & set("019$%")


def test_language_tags():
    assert [language_tag(tag) for tag in ("pt_br", "EN", None)] == ["pt-BR", "en", "und"]
    with pytest.raises(EscutaError, match="pt-BR"):
        language_tag("Portuguese")
