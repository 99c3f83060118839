"""Words that say what code is for, in English, French and Chinese, with a few from other languages.

Each phrase is a pattern, followed by a comma. It is matched against lower-case words: `lookBack` reads "look back".
"""

from leakguard.lint.tables import listed

STRONG, FAIR, WEAK = 3, 2, 1

FORECASTING = {
    STRONG: r"""
        forecast\w*, nowcast\w*, look ?back, pred(?:iction)? len(?:gth)?, walk forward, backtest\w*, autoregressi\w+,
        (?:next|following|previous|past|future) (?:day|hour|week|month|minute|year|close|price|candle)s?,
        last \d+ (?:day|hour|week|month|minute|year|close|price|candle)s?,
        next (?:token|word|char\w*|note|frame|step|value|tick|time ?step),
        next (?:item|event|activity|location|poi|visit|pose|basket|question|chord|game|match|cycle|season)s?,
        (?:trajectory|motion|frame|video|path|early|sepsis|onset) predict\w*, knowledge tracing,
        sequential recommend\w*, sas ?rec, gru4 ?rec,
        (?:music|text|melody|lyrics|poem|poetry) generat\w+, generate (?:music|text|melody|lyrics),
        (?:step|day|hour|week|month)s? ahead, n(?:um)? (?:future|past|steps out|steps in),
        (?:stock|price|load|demand|sales|power|traffic|weather|series|market|energy|flow|trend) predict\w*,
        predict\w* (?:the )?(?:future|next|tomorrow|stock|price)\w*, language model\w*, causal lm, lm head,
        (?:nanogpt|minigpt|mingpt|gpt), time series split, (?:sarima|arima)x?, prophet, yfinance, ohlcv?,
        adj close, remaining useful,
        pr[eé]visions?, pron[oó]stico\w*, previs[aã]o, prognose\w*, vorhersage\w*, прогноз\w*, peramalan, dự báo,
        (?:heure|jour|valeur|mois|semaine)s? (?:suivante?|prochaine?)s?, lendemain, prochaine? (?:heure|jour|valeur)s?,
        (?:时间序列|时序|负荷|股票|股价|价格|功率|销量|流量|风速|多步|单步|短期|长期|滚动)预测,
        (?:時間序列|時序|負荷|股票|股價|價格|銷量|流量|短期|長期)預測, 預測(?:未來|下一), 預報, 收盤價,
        预测(?:未来|下一|步长|长度), 预报, 收盘价, 语言模型,
    """,
    FAIR: r"""
        time ?series, horizons?, stocks?, tickers?, trading, crypto\w*, bitcoin, forex, seasonal\w*, lag(?:s|ged)?,
        tomorrow, (?:hourly|daily|weekly|monthly) (?:load|demand|sales|prices?|consumption|traffic|series|returns),
        perplexity, sliding windows?, electricity, photovoltaic, irradiance, wind (?:speed|power), early warning,
        sepsis, icu, rul, streamflow, runoff, epidemic, outbreak, air quality, ridership, occupancy,
        s[eé]ries? (?:temporelles?|chronologiques?|temporal(?:es)?|de tiempo), zeitreihe\w*, consommation, bourse,
        时间序列, 时序, 负荷, 股票, 未来, 滑动窗口, 时间步, 光伏, 风电, 時間序列, 未來, 時系列, 시계열,
    """,
    WEAK: r"""
        future, hourly, daily, weekly, monthly, to datetime, parse dates, timestamps?, dates?, rolling, resample,
        day ?of ?week, time ?steps?, window size, prices?, sales, demand, weather, temperature, consumption, traffic,
        volume, market, mape, pollution, pm2 ?5, solar, kwh?, holidays?, pct change, hours?, causal,
        pr[eé]di(?:re|ctions? de), horaires?, journali[eè]re?s?, ventes?, m[eé]t[eé]o, fen[eê]tres?, fecha,
        预测, 預測, 日期, 历史, 小时,
    """,
}

OTHER = {
    STRONG: r"""
        tagg(?:er|ing)s?, pos tags?, part of speech, named entit\w+, ner, conll\w*, crf, sequence label\w+, tag ?set,
        num tags, sentiment, text classif\w+, imdb, spam, question answer\w*, squad, nli, glove, word2vec, masked lm,
        masked language, translation, translate, bleu, speech, asr, ctc\w*, ocr, phonemes?, spectrograms?, mfccs?,
        caption\w*, eeg, ecg, emg, ppg, hrv,
        heart ?beats?, activity recognition, har, sleep stag\w+, fault diagnosis,
        (?:series|sequence) classif\w+, imputation, denoising auto ?encoder, segmentation, object detection, mnist,
        cifar\w*, imagenet, proteins?, dna, intrusion detection, sign language, gestures?, emotion recognition,
        (?:car|laptop|phone|flight|diamond|apartment|property|house) prices?, used cars?, real estate, housing,
        bedrooms?, mileage, sqft, titanic, iris, churn, breast cancer, diabetes, make (?:classification|regression),
        [eé]tiquet(?:age|eur), traduction, reconnaissance, entit[eé]s nomm[eé]es,
        序列标注, 命名实体, 词性, 分词, 情感, 文本分类, 翻译, 语音, 故障诊断, 图像, 插补, 脑电, 心电,
    """,
    FAIR: r"""
        sentences?, anomaly detection, audio, utterances?, tags, reviews?, tweets?, word embeddings?, bert,
        torchvision, cv2, classif(?:iers?|ication), nb classes, phrases?, 句子, 词向量, 异常检测, 识别,
    """,
    WEAK: r"""
        classify, vocab\w*, tokeni[sz]er, images?, auto ?encoder, corpus, 分类,
    """,
}

# Steps and inputs of a forecaster too, so they do not settle what one class or function is for.
ALSO_IN_FORECASTING = r"imputation|sentiment|segmentation|translat|denois|caption|hous|har|glove|插补|情感|图像"

# Prices and sales are predicted from plain tables too: their words count only beside one of these, or beside a clue.
ABOUT_TIME = listed(
    """cast look len walk back auto next follow prev past last futur ahead steps tomorrow lang lm gpt perplex causal
    generat tracing traject motion frame sepsis icu rul onset rec
    series arima prophet yfin ohlc close useful horizon stock ticker trading season lag window early hour daily
    weekly month date time rolling resample day pct prévis pron prog vorher peram báo suivant prochain demain
    serie série zeit horaire journ fen fecha прог
    时 時 期 步 未 下 报 報 盘 盤 语 负 負 股 窗 历 短 长 滚 功率 流量 风 시계열"""
)
